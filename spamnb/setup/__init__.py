"""The steps of setting up, apart from asking: providers, passwords, settings and services."""
