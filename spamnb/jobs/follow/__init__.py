"""Following mailboxes that a person keeps sorting, and learning what they decide."""
