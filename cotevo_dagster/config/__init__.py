"""cotevo.toml as strict models."""
