"""Evolve fine-tuning data with LLM teachers, train a student on it, and audit every sample."""
