"""The [experiments.NAME.training] table."""

from pydantic import Field, PositiveFloat, PositiveInt

from .base import Table


class TrainingConfig(Table):
    epochs: PositiveInt = 3
    learning_rate: PositiveFloat = 2e-4
    batch_size: PositiveInt = 8
    """Samples per optimizer step."""
    lora_rank: PositiveInt = 16
    lora_alpha: PositiveInt = 32
    lora_dropout: float = Field(default=0.05, ge=0, lt=1)
    max_length: PositiveInt = 16384
    """A longer sample is left out and counted, never cut."""
    seed: int = 0
