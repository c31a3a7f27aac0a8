"""The one way to score, to learn, to fit and to pass a message through."""
