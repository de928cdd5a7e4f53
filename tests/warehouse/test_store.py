import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cotevo_dagster.config.paths import ProjectPaths
from cotevo_dagster.errors import InputError
from cotevo_dagster.warehouse.store import Partition, Store
from cotevo_dagster.warehouse.tables import KNOWLEDGE

PARTITION = Partition(KNOWLEDGE, "maths", "0000")


def row(text):
    return dict.fromkeys(("experiment", "shard", "problem_id", "problem_version"), text) | {
        "facts": [text],
        "withheld": [],
        "call_ids": [],
    }


@pytest.fixture(scope="module")
def db():
    with duckdb.connect() as connection:
        yield connection


@settings(max_examples=25)
@given(st.lists(st.text() | st.sampled_from(["007", "null", "2020-01-02", "\x00"]), max_size=4))
def test_any_text_comes_back_as_it_was_written(db, tmp_path_factory, texts):
    store = Store(ProjectPaths(tmp_path_factory.mktemp("store")), db)
    assert store.publish(PARTITION, map(row, texts), inputs="").rows == len(texts)
    assert store.rows(PARTITION) == list(map(row, texts))


def test_a_new_revision_replaces_the_rows_and_leaves_the_old_file_readable(db, tmp_path):
    store = Store(ProjectPaths(tmp_path), db)
    first = store.publish(PARTITION, [row("old")], inputs="1")
    reading = store.select(PARTITION)
    second = store.publish(PARTITION, [row("new")], inputs="2")
    assert (store.rows(PARTITION), list(store.query(reading))) == ([row("new")], [row("old")])
    assert first.content != second.content == store.publish(PARTITION, [row("new")], inputs="2").content
    assert (store.is_fresh(PARTITION, "1"), store.is_fresh(PARTITION, "2")) == (False, True)


def test_a_write_that_fails_half_way_changes_nothing(db, tmp_path):
    store = Store(ProjectPaths(tmp_path), db)
    store.publish(PARTITION, [row("old")], inputs="1")
    files = set(tmp_path.rglob("*"))
    with pytest.raises(KeyError):
        store.publish(PARTITION, [row("new"), {}], inputs="2")
    assert (store.rows(PARTITION), set(tmp_path.rglob("*"))) == ([row("old")], files)


def test_a_store_in_a_newer_format_is_refused(db, tmp_path):
    paths = ProjectPaths(tmp_path)
    Store(paths, db)
    (paths.state / "format").write_text("2")
    with pytest.raises(InputError, match="Upgrade cotevo"):
        Store(paths, db)
