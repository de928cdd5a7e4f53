"""A module per kind of answer: its format, extraction and grading."""
