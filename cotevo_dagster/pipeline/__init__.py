"""The work behind each asset: read the warehouse, call the library, publish."""
