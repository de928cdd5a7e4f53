"""Users' files to problems."""
