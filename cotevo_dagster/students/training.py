"""Training a LoRA adapter with TRL and PEFT."""

import gc
import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoModelForCausalLM, PrinterCallback, TrainerCallback
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer

from ..config.training import TrainingConfig
from ..errors import CotevoError, InputError
from ..models.local.loading import (
    best_device,
    best_dtype,
    context_length,
    declared_stop_tokens,
    load_config,
    load_template,
    load_weights,
)
from ..models.local.template import ChatTemplate
from ..progress import Progress
from .rendering import Example, Rendered, render

_TOKENS_PER_GPU_PASS = 8192
# Above this, a CPU too recomputes activations rather than keep them.
_TOKENS_KEPT_ON_CPU = 1024


@dataclass(frozen=True, slots=True)
class TrainingResult:
    sample_ids: tuple[str, ...]
    too_long: tuple[str, ...]
    steps: int
    supervised_tokens: int
    """Tokens with a loss, in one epoch."""
    first_loss: float
    final_loss: float
    """Means over the first and last epoch, or over the halves of a single one: two steps would not compare."""


def check_student(source: str, revision: str | None) -> None:
    """Reads only the config and the tokenizer, so that it can run before any teacher is paid."""
    config = load_config(source, revision)
    classifies = any(name.endswith("Classification") for name in config.architectures or ())
    if classifies or config.is_encoder_decoder or type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        raise InputError(
            f"The model {source} cannot be a student: it is not a causal language model.",
            "Choose an instruction-tuned model that generates text.",
        )
    load_template(source, revision)


def train_adapter(
    source: str,
    revision: str | None,
    examples: list[Example],
    settings: TrainingConfig,
    folder: Path,
    log: Callable[[str], None],
) -> TrainingResult:
    """Writes to `folder` only once training has succeeded."""
    if not examples:
        raise CotevoError("There are no samples to train on.", "See `cotevo status` for why none was kept.")
    template = load_template(source, revision)
    limit = context_length(load_config(source, revision), settings.max_length)
    rows: list[Rendered] = []
    kept: list[str] = []
    too_long: list[str] = []
    for example in examples:
        row = render(example, template)
        if len(row.tokens) > limit:
            too_long.append(example.sample_id)
        else:
            kept.append(example.sample_id)
            rows.append(row)
    if too_long:
        cause = f"{len(too_long)} of {len(examples)} samples are longer than {limit} tokens, and are left out."
        remedy = (
            "Raise max_length in the experiment's training table."
            if limit == settings.max_length
            else "Choose a student with a longer context."
        )
        if not rows:
            raise CotevoError(cause, remedy)
        log(f"{cause} {remedy}")
    try:
        losses = _train(source, revision, template, rows, settings, folder, log)
    except (torch.OutOfMemoryError, MemoryError) as error:
        raise CotevoError(
            f"Training {source} ran out of memory.",
            "Lower max_length or batch_size in the experiment's training table, or choose a smaller student.",
        ) from error
    finally:
        # The trainer is full of cycles, and scoring needs the memory next.
        gc.collect()
        torch.cuda.empty_cache()
    supervised = sum(len(row.reply) for row in rows)
    span = max(1, len(losses) // max(settings.epochs, 2))
    first, final = fmean(losses[:span]), fmean(losses[-span:])
    return TrainingResult(tuple(kept), tuple(too_long), len(losses), supervised, first, final)


def _train(
    source: str,
    revision: str | None,
    template: ChatTemplate,
    rows: list[Rendered],
    settings: TrainingConfig,
    folder: Path,
    log: Callable[[str], None],
) -> list[float]:
    model = load_weights(AutoModelForCausalLM, source, revision)
    if template.end_of_turn not in declared_stop_tokens(model):
        log(
            f"{source} does not stop at the token that ends a turn, so it may be a base model. "
            "LoRA may fail to teach it that token; its instruction-tuned version is safer."
        )
    lora = LoraConfig(
        task_type="CAUSAL_LM",
        target_modules="all-linear",
        r=settings.lora_rank,
        lora_alpha=settings.lora_alpha,
        lora_dropout=settings.lora_dropout,
        revision=revision,
    )
    steps = settings.epochs * math.ceil(len(rows) / settings.batch_size)
    with tempfile.TemporaryDirectory() as scratch, Progress("training", steps, "step", log) as progress:
        watcher = _LossWatcher(progress)
        trainer = SFTTrainer(
            model,
            _arguments(settings, max(len(row.tokens) for row in rows), scratch),
            train_dataset=Dataset.from_list([{"input_ids": r.tokens, "labels": r.labels} for r in rows]),
            processing_class=template.tokenizer,
            peft_config=lora,
            callbacks=[watcher],
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    adapted: Any = trainer.model
    adapted.save_pretrained(str(folder), save_embedding_layers=False)
    return watcher.losses


class _OneDeviceConfig(SFTConfig):
    @property
    def n_gpu(self) -> int:
        """TRL refuses to start in a process that sees several."""
        return min(1, super().n_gpu)


def _arguments(settings: TrainingConfig, longest: int, scratch: str) -> SFTConfig:
    on_gpu = best_device().type == "cuda"
    # A CPU gains nothing from a batch, and would compute its padding.
    fits = max(1, _TOKENS_PER_GPU_PASS // longest) if on_gpu else 1
    per_pass = max(size for size in range(1, fits + 1) if settings.batch_size % size == 0)
    return _OneDeviceConfig(
        output_dir=scratch,
        num_train_epochs=settings.epochs,
        learning_rate=settings.learning_rate,
        per_device_train_batch_size=per_pass,
        gradient_accumulation_steps=settings.batch_size // per_pass,
        seed=settings.seed,
        use_cpu=not on_gpu,
        bf16=best_dtype() == torch.bfloat16,
        activation_checkpointing=on_gpu or longest > _TOKENS_KEPT_ON_CPU,
        max_length=None,
        dataset_kwargs={"skip_prepare_dataset": True},
        logging_steps=1,
        # Otherwise a loss that is not a number is reported as the mean of earlier ones.
        logging_nan_inf_filter=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )


class _LossWatcher(TrainerCallback):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self.losses: list[float] = []

    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        logs = kwargs["logs"]
        if "loss" not in logs:
            return
        loss = float(logs["loss"])
        # A bad gradient in the last step would spoil the adapter without ever showing in a loss.
        if not (math.isfinite(loss) and math.isfinite(logs["grad_norm"])):
            raise CotevoError(
                f"Training diverged at step {state.global_step}: its loss or gradient is not finite.",
                "Lower learning_rate in the experiment's training table.",
            )
        self.losses.append(loss)
        self._progress.advance(note=f"{int(logs['num_tokens']):,} tokens, loss {loss:.3f}")
