"""The cotevo command."""
