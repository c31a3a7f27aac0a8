"""Looking after a store: checking, pruning, describing, exporting and importing."""
