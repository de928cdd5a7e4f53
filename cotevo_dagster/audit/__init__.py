"""Where a sample came from, and where a project stands."""
