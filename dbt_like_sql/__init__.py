"""The warehouse's views: one SELECT a file."""
