"""An experiment's teachers, ready to be called."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache, partial

import orjson

from ..hashing import digest
from ..methods.cot_evo.case import Lab
from ..methods.cot_evo.templates import prompts_version
from ..models.backends import Backends
from ..models.breaker import Breaker
from ..models.tokens import WORDS, load_token_counter
from ..records import FIRST_ROUND
from ..warehouse.tables import PLANS
from .ingestion import read_benchmark
from .problems import trial_ids
from .workbench import Workbench

# Raised when a change to the method's code should make stored populations stale.
_METHOD_VERSION = 1
_SHAPE_NO_CHAIN = {
    "generations",
    "max_cost",
    "max_tokens",
    "students",
    "benchmarks",
    "training",
    "validation",
}
_SHAPE_NO_REPLY = {"endpoint", "price", "batch_size"}


@asynccontextmanager
async def open_lab(bench: Workbench) -> AsyncIterator[Lab]:
    counter: Callable[[], Callable[[str], int]] = cache(
        partial(load_token_counter, tokenizer_name(bench), bench.project.paths.root)
    )

    async def before_the_first_call(backends: Backends) -> None:
        await check_readiness(bench, backends)
        _store_plan(bench)

    async with bench.gateway(before_the_first_call, Breaker(bench.tell)) as gateway:
        if (trial := trial_ids(bench)) is not None:
            gateway.may_pay = lambda step: step.problem_id in trial
        yield Lab(bench.name, bench.settings, FIRST_ROUND, bench.task, gateway, lambda text: counter()(text))


async def check_readiness(bench: Workbench, backends: Backends) -> None:
    """All that could otherwise fail only after teachers have been paid. The quickest checks come first."""
    settings, config, root = bench.settings, bench.project.config, bench.project.paths.root
    check_benchmarks(bench)
    for model in sorted(settings.teachers, key=lambda model: not config.models[model].endpoint):
        await (backends.embedder(model) if model == settings.embedder else backends.chat(model)).check()
    load_token_counter(tokenizer_name(bench), root)
    for student in settings.students:
        from ..students.training import check_student

        check_student(config.models[student].source(root), config.models[student].revision)


def check_benchmarks(bench: Workbench) -> None:
    for benchmark in bench.settings.benchmarks:
        read_benchmark(bench.project, benchmark)


def tokenizer_name(bench: Workbench) -> str:
    embedder = bench.project.config.models[bench.settings.embedder]
    return bench.settings.tokenizer or (WORDS if embedder.endpoint else embedder.name)


def recipe_version(bench: Workbench) -> str:
    """A hash of every setting that can change a chain or its fitness."""
    config = bench.project.config
    teachers = []
    for name in bench.settings.teachers:
        model = config.models[name]
        endpoint = config.endpoints[model.endpoint] if model.endpoint else None
        served = endpoint and [endpoint.provider, endpoint.extra_body]
        teachers.append([model.model_dump(mode="json", exclude=_SHAPE_NO_REPLY), served])
    settings = bench.settings.model_dump(mode="json", exclude=_SHAPE_NO_CHAIN)
    return digest(settings, teachers, bench.task.name, bench.task.version, prompts_version(), _METHOD_VERSION)


def _store_plan(bench: Workbench) -> None:
    """The round's config and starting point, less endpoints: their addresses and headers may hold secrets."""
    models = bench.project.config.models
    plan = {
        "experiment": bench.settings.model_dump(mode="json"),
        "models": {
            name: models[name].model_dump(mode="json", exclude={"extra_body"}) for name in bench.settings.teachers
        },
        "budget": bench.project.config.budget.model_dump(mode="json"),
        "source_revision": bench.source.name,
        "limit": bench.options.limit,
    }
    partition = bench.partition(PLANS)
    if not bench.store.is_fresh(partition, digest(plan)):
        row = {"experiment": bench.name, "round": FIRST_ROUND, "config": orjson.dumps(plan).decode()}
        bench.store.publish(partition, [row], inputs=digest(plan))
