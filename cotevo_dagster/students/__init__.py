"""Rendering, training and scoring of student models."""
