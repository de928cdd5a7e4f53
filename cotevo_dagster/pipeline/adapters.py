"""The `adapters` asset: one student's LoRA adapter, trained on the train split."""

import hashlib
import shutil
from dataclasses import asdict

from ..errors import CotevoError
from ..hashing import digest
from ..students.rendering import Example
from ..warehouse.store import Row
from ..warehouse.tables import ADAPTERS, TRAINING_SET
from .results import Check, Published, preview
from .training_set import select_train_split
from .workbench import Workbench

LOSS_FELL = Check("loss_fell", "The mean loss is lower at the end of training than at its start.")
ALL_FIT = Check("no_sample_was_too_long", "No sample was left out for being longer than max_length.")


def adapter_inputs(bench: Workbench, student: str) -> str:
    model = bench.project.config.models[student]
    training_set = bench.store.content(bench.partition(TRAINING_SET))
    return digest(model.name, model.revision, training_set, bench.settings.training.model_dump())


def adapter_is_fresh(bench: Workbench, student: str) -> bool:
    partition = bench.partition(ADAPTERS, student)
    if not bench.store.is_fresh(partition, adapter_inputs(bench, student)):
        return False
    folder: str = bench.store.rows(partition)[0]["folder"]
    return (bench.project.paths.root / folder).is_dir()


def publish_adapter(bench: Workbench, student: str) -> Published:
    partition = bench.partition(ADAPTERS, student)
    with bench.claim_hardware([student]):
        inputs = adapter_inputs(bench, student)
        row = bench.store.rows(partition)[0] if adapter_is_fresh(bench, student) else _train(bench, student, inputs)
        revision = bench.store.publish(partition, [row], inputs=inputs, content=row["adapter_id"])
    counts = {
        key: row[key] for key in ("adapter_id", "folder", "steps", "supervised_tokens", "first_loss", "final_loss")
    }
    counts |= {"samples": len(row["sample_ids"]), "too_long": len(row["too_long"])}
    checks = {LOSS_FELL: row["final_loss"] < row["first_loss"], ALL_FIT: not row["too_long"]}
    return Published(revision, counts, preview([row], "adapter_id", "base_model", "folder", "sample_ids"), checks)


def _train(bench: Workbench, student: str, inputs: str) -> Row:
    examples = [
        Example(row["sample_id"], row["prompt"], row["reasoning"], row["response"])
        for row in bench.store.query(select_train_split(bench))
    ]
    if not examples:
        raise CotevoError(
            f"{student} cannot be trained: the training set of {bench.name} has no sample.",
            "`cotevo status` shows how many problems were solved, and why chains were lost.",
        )
    from ..students.training import train_adapter

    paths, model = bench.project.paths, bench.project.config.models[student]
    draft = paths.adapters / bench.name / student / ".training"
    shutil.rmtree(draft, ignore_errors=True)
    result = train_adapter(
        model.source(paths.root), model.revision, examples, bench.settings.training, draft, bench.announce
    )
    with (draft / "adapter_model.safetensors").open("rb") as weights:
        # The weights are in the id because scores replay by it, and training is not exactly repeatable.
        adapter_id = digest(inputs, hashlib.file_digest(weights, "sha256").hexdigest())
    folder = draft.with_name(adapter_id)
    shutil.rmtree(folder, ignore_errors=True)
    draft.rename(folder)
    return asdict(result) | {
        "experiment": bench.name,
        "student": student,
        "adapter_id": adapter_id,
        "base_model": model.name,
        "folder": folder.relative_to(paths.root).as_posix(),
        "run_id": bench.store.run_id,
    }
