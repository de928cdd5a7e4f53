from dataclasses import fields, replace

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cotevo_dagster.config.paths import ProjectPaths
from cotevo_dagster.models.chat import Outcome
from cotevo_dagster.models.entries import Entry
from cotevo_dagster.models.journal import Journal, JournalError
from cotevo_dagster.warehouse.store import Store
from cotevo_dagster.warehouse.tables import JOURNAL_COLUMNS
from cotevo_dagster.warehouse.views import create_views


def entry(key, content):
    blank = {field.name: None for field in fields(Entry) if field.name != "kind"}
    names = dict.fromkeys(("experiment", "model", "model_name", "purpose"), "x")
    usage = {"prompt_tokens": 1, "completion_tokens": 2, "cost": 0.5, "charged_tokens": 3, "charged_cost": 0.5}
    return Entry(**blank | names | usage | {"key": key, "content": content, "outcome": Outcome.OK, "call_id": content})


def settle(journal, key, content):
    return journal.settle(entry(key, content), lambda _: True)


def forget_the_index(paths):
    for file in paths.state.glob("journal-index*"):
        file.unlink()


def contents_in_sql(paths):
    with duckdb.connect() as db:
        create_views(Store(paths, db))
        return sorted(row[0] for row in db.sql("SELECT content FROM calls").fetchall())


@pytest.fixture
def paths(tmp_path):
    return ProjectPaths(tmp_path)


def test_the_first_reply_wins_for_every_run_and_both_are_billed(paths):
    with Journal(paths) as one, Journal(paths) as two:
        settle(two, "other", "opens this run's file first")
        assert settle(one, "key", "first").content == settle(two, "key", "second").content == "first"
    forget_the_index(paths)
    with Journal(paths) as journal:
        assert [each.content for each in journal.entries("key")] == ["first"]
        assert [(total.calls, total.charged_cost) for total in journal.index.totals()] == [(3, 1.5)]


def test_an_outcome_that_no_longer_replays_is_followed_not_replaced(paths):
    with Journal(paths) as journal:
        cut = journal.settle(replace(entry("key", "half"), outcome=Outcome.CUT_OFF), lambda _: True)
        whole = journal.settle(entry("key", "whole"), lambda earlier: earlier.outcome is Outcome.OK)
        assert (journal.call(cut.call_id), journal.call(whole.call_id)) == (cut, whole)


def test_a_note_keeps_its_first_value_even_if_that_is_null(paths):
    with Journal(paths) as journal:
        assert journal.recall("key") is None
        assert journal.note("key", None).value is journal.note("key", True).value is None


@settings(max_examples=15)
@given(st.lists(st.text(), min_size=1, max_size=4), st.floats(0, 1), st.booleans())
def test_a_file_cut_anywhere_keeps_every_whole_record(tmp_path_factory, contents, share, keep_index):
    paths = ProjectPaths(tmp_path_factory.mktemp("torn"))
    with Journal(paths) as journal:
        for number, content in enumerate(contents):
            settle(journal, str(number), content)
    (file,) = paths.journal.iterdir()
    kept = file.read_bytes()[: int(file.stat().st_size * share)]
    file.write_bytes(kept)
    if not keep_index:
        forget_the_index(paths)
    whole = contents[: kept.count(b"\n") + kept.endswith(b'"seconds":null}')]
    with Journal(paths) as journal:
        assert [each.content for number in range(len(contents)) for each in journal.entries(str(number))] == whole
        settle(journal, "later", "later")
    assert contents_in_sql(paths) == sorted([*whole, "later"])


def test_a_damaged_index_says_that_it_can_be_deleted(paths):
    with Journal(paths) as journal:
        settle(journal, "key", "kept")
    paths.journal_index.write_bytes(b"not a database" * 100)
    with pytest.raises(JournalError, match="delete"):
        Journal(paths)


def test_the_calls_view_reads_only_fields_that_entries_have():
    assert set(JOURNAL_COLUMNS) <= {field.name for field in fields(Entry)}
