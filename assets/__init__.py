"""Dagster assets, checks and sensors."""
