"""The only place with SQL: schema, counts, ledger and upkeep."""
