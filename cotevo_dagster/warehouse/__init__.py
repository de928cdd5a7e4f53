"""Parquet revisions, and the DuckDB views over them."""
