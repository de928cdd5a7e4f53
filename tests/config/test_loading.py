import pytest

from cotevo_dagster.config.loading import load_project
from cotevo_dagster.errors import InputError

GOOD = """
[endpoints.lab]
base_url = "http://127.0.0.1:8000/v1"
[models.big]
endpoint = "lab"
name = "Qwen/Qwen3-32B"
[models.embed]
name = "sentence-transformers/all-MiniLM-L6-v2"
[datasets.train]
path = "train.jsonl"
task = "number"
[experiments.maths]
method = "cot-evo"
dataset = "train"
thinkers = ["big", { model = "big", strategy = "backward" }]
knowledge = "big"
judge = "big"
embedder = "embed"
"""


def load(folder, text, encoding="utf-8"):
    (folder / "cotevo.toml").write_bytes(text.encode(encoding))
    return load_project(folder)


def test_the_defaults_are_the_papers(tmp_path):
    settings = load(tmp_path, GOOD).experiment("maths")
    assert (settings.population, settings.plain_chains, settings.generations, settings.most_chains) == (6, 4, 5, 21)
    assert (settings.neighbours, settings.length_weight, settings.knowledge_weight) == (2, 0.3, 0.1)
    assert settings.validation_share == 0
    assert load(tmp_path, GOOD + 'students = ["embed"]').experiment("maths").validation_share == 0.05


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert load(tmp_path, GOOD.replace("\n", "\r\n"), "utf-8-sig") == load(tmp_path, GOOD)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "base_url",
            "concurency = 3\nbase_url",
            "endpoints.lab.concurency is not a setting. Did you mean 'concurrency'?",
        ),
        ("[endpoints.lab]", "[endpoint.lab]", "Did you mean 'endpoints'?"),
        ("strategy =", "stratgy =", "thinkers[1].stratgy is not a setting. Did you mean 'strategy'?"),
        ('"backward"', '"backwards"', "'step-by-step', 'tree-of-thought' or 'backward'"),
        ('judge = "big"', "", "experiments.maths.judge is missing"),
        ('judge = "big"', 'judge = "bog"', "there is no [models.bog]. Did you mean 'big'?"),
        ('judge = "big"', "judge = big", "line 17"),
        ('judge = "big"', 'judge = "big"\ntraining = { epoch = 2 }', "Did you mean 'epochs'?"),
        ('judge = "big"', 'judge = "big"\nmax_cost = 5', "models.big has no price"),
        ('judge = "big"', 'judge = "big"\npopulation = 0', "greater than 0"),
        ('judge = "big"', 'judge = "big"\nknowledge_weight = 0.5', "a wrong chain could outrank"),
        ('judge = "big"', 'judge = "big"\nstudents = "embed"', "should be a list"),
        ('judge = "big"', 'judge = "big"\nstudents = ["big"]', "has an endpoint"),
        ('judge = "big"', 'judge = "big"\nbenchmarks = ["train"]', "its own dataset"),
        ('Qwen3-32B"', 'Qwen3-32B"\nprice = { inptu = 1 }', "Did you mean 'input'?"),
        ("base_url", "extra_body = { max_tokens = 9 }\nbase_url", "use the model's max_tokens"),
        ("[models.embed]", "[models.gpt-4.1]", '[models."gpt-4.1"]'),
        ("http://127", "127", "must be an address"),
        ("[experiments.maths]", '[experiments."../maths"]', "letters, digits"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(tmp_path, old, new, words):
    with pytest.raises(InputError) as raised:
        load(tmp_path, GOOD.replace(old, new))
    assert words in str(raised.value)
    assert len(raised.value.cause.splitlines()) <= 3


@pytest.mark.parametrize("setting", ["api_key", "api_key_env"])
def test_a_key_pasted_into_the_config_is_not_echoed(tmp_path, setting):
    with pytest.raises(InputError, match="api_key_env") as raised:
        load(tmp_path, GOOD.replace("base_url", f'{setting} = "sk-secret"\nbase_url'))
    assert "sk-secret" not in str(raised.value)
