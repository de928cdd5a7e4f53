"""Evolve fine-tuning data with LLM teachers, train a student on it, and audit every sample."""

import os

# Libraries read these when they are imported, which is after this.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "1")
# Torch's threads otherwise spin while they wait, and one other busy process halves their speed.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
