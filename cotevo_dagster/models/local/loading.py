"""Loading a model from a folder or the hub, onto the GPU if there is one."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import huggingface_hub.constants
import torch
import transformers
from huggingface_hub.utils.tqdm import enable_progress_bars
from transformers import AutoConfig, AutoTokenizer, PreTrainedConfig

from ...errors import CotevoError, InputError
from .template import ChatTemplate

# TRL reports each training run otherwise. The hub may have read its environment variable before now.
huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True

# Of the libraries' progress bars, only a download's is worth showing, and only on a terminal.
transformers.logging.disable_progress_bar()
if sys.stderr.isatty():
    enable_progress_bars()

# transformers patches torch process-wide while it builds a model.
_ONE_LOAD_AT_A_TIME = threading.RLock()


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def best_dtype() -> torch.dtype:
    native = torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


@contextmanager
def loading(source: str) -> Iterator[None]:
    """Turns the many ways in which the libraries refuse a model into one error."""
    try:
        with _ONE_LOAD_AT_A_TIME:
            yield
    except CotevoError:
        raise
    except (torch.OutOfMemoryError, MemoryError) as error:
        raise CotevoError(
            f"The model {source} does not fit in memory.",
            "Free some memory, choose a smaller model, or serve it from an endpoint.",
        ) from error
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The model {source} could not be loaded: {reason}",
            "Check its name and revision: the name is a folder or a Hugging Face repository. "
            "A gated one needs `hf auth login`. One with its own code needs an endpoint.",
        ) from error


def load_config(source: str, revision: str | None) -> PreTrainedConfig:
    with loading(source):
        config: PreTrainedConfig = AutoConfig.from_pretrained(source, revision=revision, trust_remote_code=False)
    return config


def load_template(source: str, revision: str | None) -> ChatTemplate:
    config = load_config(source, revision)
    with loading(source):
        tokenizer = AutoTokenizer.from_pretrained(source, revision=revision, config=config, trust_remote_code=False)
        if not tokenizer.chat_template:
            raise InputError(
                f"The model {source} has no chat template.",
                "Choose its instruction-tuned version, or put a chat_template.jinja in its folder.",
            )
        return ChatTemplate(tokenizer)


def load_weights(auto_class: Any, source: str, revision: str | None) -> Any:
    with loading(source):
        model, report = auto_class.from_pretrained(
            source,
            revision=revision,
            dtype=best_dtype(),
            device_map=best_device(),
            trust_remote_code=False,
            output_loading_info=True,
        )
    # transformers would fill these with random numbers and carry on.
    if missing := report["missing_keys"]:
        raise InputError(
            f"The model {source} lacks weights that a {type(model).__name__} needs, such as {min(missing)}.",
            "Choose a model that was trained for this job.",
        )
    return model


def context_length(config: PreTrainedConfig, limit: int | None) -> int:
    """The most tokens in one sequence: the model's own limit, or `limit` if that is lower."""
    # Recurrent models have no limit.
    own = getattr(config.get_text_config(), "max_position_embeddings", None)
    return min(own or sys.maxsize, limit or sys.maxsize)


def declared_stop_tokens(model: Any) -> set[int]:
    declared = model.generation_config.eos_token_id
    return {declared} if isinstance(declared, int) else set(declared or ())
