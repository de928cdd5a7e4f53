from itertools import pairwise

import dagster as dg
import pytest
from cotevo_dagster.assets.graph import build_definitions
from cotevo_dagster.assets.instance import open_instance
from cotevo_dagster.assets.launcher import Launcher

from cotevo_dagster.config.loading import load_project
from cotevo_dagster.errors import CotevoError
from cotevo_dagster.pipeline.workbench import RunOptions
from tests.support.teacher import sums

GENERATIONS = [f"population_gen_{number}" for number in range(1, 5)]
BY_SHARD = ["problems", "knowledge", "initial_pool", *GENERATIONS, "samples"]


@pytest.fixture
def project(project):
    project.experiment.update(generations=4, schedule="paper")
    project.write_rows(sums(4))
    project.save()
    return project


def materialize(project, *assets):
    project.save()
    with Launcher(load_project(project.root), "maths", ["0000"], RunOptions(yes=True)) as launcher:
        return launcher.materialize(list(assets), "0000")


def revisions(project):
    folders = (project.root / ".cotevo/experiments/maths/populations/0000").iterdir()
    return {folder.name: len(list(folder.glob("*.parquet"))) for folder in folders}


def test_the_graph_is_a_chain_and_every_asset_has_a_description_and_checks(project):
    project.config["models"]["small"] = {"name": "org/small"}
    project.experiment["students"] = ["small"]
    project.save()
    definitions = build_definitions(load_project(project.root))
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.path[-1]: spec for spec in definitions.resolve_all_asset_specs()}
    order = ["problems", "calibration", *BY_SHARD[1:], "training_set", "adapters", "scores"]
    assert set(specs) == set(order)
    for upstream, name in pairwise(order):
        assert dg.AssetKey(["maths", upstream]) in [dep.asset_key for dep in specs[name].deps]
    assert {name for name, spec in specs.items() if spec.partitions_def is None} == {"calibration", "training_set"}
    assert specs["scores"].partitions_def.get_partition_keys() == ["small"]
    assert all(spec.description and spec.group_name == "maths" for spec in specs.values())
    assert {key.asset_key.path[-1] for asset in definitions.assets for key in asset.check_keys} == set(order)


def test_a_run_shows_in_dagster_with_counts_and_a_preview_and_the_audit_names_it(project):
    project.run()
    with open_instance(load_project(project.root).paths) as instance:
        for name in [*BY_SHARD, "calibration", "training_set"]:
            metadata = instance.get_latest_materialization_event(
                dg.AssetKey(["maths", name])
            ).asset_materialization.metadata
            assert metadata["preview"].records
            assert {"dagster/row_count", "dagster/partition_row_count"} & set(metadata)
        run = instance.get_run_by_id(project.json("audit", project.samples()[0]["sample_id"])["run_id"])
        assert dg.AssetKey(["maths", "initial_pool"]) in run.asset_selection
        assert not instance.telemetry_enabled


def test_rematerializing_from_generation_3_leaves_1_and_2_alone_and_doubles_no_row(project, server):
    project.run()
    tables = ("candidates", "lineage", "samples", "populations", "stored.verdicts")
    before = [project.sql(f"SELECT * FROM {table} ORDER BY ALL") for table in tables]
    server.seen.clear()
    materialize(project, *GENERATIONS[2:], "samples")
    assert revisions(project) == {"initial_pool": 1, **dict(zip(GENERATIONS, [1, 1, 2, 2], strict=True))}
    assert [project.sql(f"SELECT * FROM {table} ORDER BY ALL") for table in tables] == before
    assert server.seen == []
    assert "Nothing to do" in project.run().output


def test_a_selection_with_gaps_makes_only_what_was_selected(project):
    project.run()
    materialize(project, "initial_pool", GENERATIONS[1], GENERATIONS[3])
    assert revisions(project) == {"initial_pool": 2, **dict(zip(GENERATIONS, [1, 2, 1, 2], strict=True))}


def test_stage_by_stage_gives_the_same_samples_as_all_at_once(project, server):
    project.config["experiments"]["at_once"] = dict(project.experiment)
    project.run("--until", "calibration")
    for asset in BY_SHARD[1:]:
        materialize(project, asset)
    server.seen.clear()
    project.cotevo("run", "at_once")
    chains = "SELECT generation, slot, reasoning, status, fitness FROM candidates WHERE experiment = '{}' ORDER BY ALL"
    assert project.sql(chains.format("maths")) == project.sql(chains.format("at_once"))
    assert server.seen == []


def test_later_generations_go_on_from_stored_survivors_whose_author_has_left(project, server):
    project.run("--until", GENERATIONS[1])
    server.seen.clear()
    project.experiment.update(thinkers=["other"], length_weight=0.2)
    materialize(project, *GENERATIONS[2:], "samples")
    assert project.column("SELECT DISTINCT model FROM candidates WHERE generation > 2") == ["other"]
    assert "big" in project.column(
        """SELECT parent.model FROM candidates child JOIN lineage ON child_id = child.candidate_id AND role = 'target'
           JOIN candidates parent ON parent.candidate_id = parent_id WHERE child.generation > 2"""
    )
    assert project.value("SELECT count(*) FROM calls WHERE generation = 0 AND purpose = 'solve'") == 4 * 6
    survivors = "SELECT unnest(members) FROM populations WHERE generation = 4"
    assert project.value(f"SELECT count(DISTINCT scorer) FROM candidates WHERE candidate_id IN ({survivors})") == 1


def test_a_generation_whose_parents_are_missing_says_what_to_materialize(project, server):
    project.run("--until", "calibration")
    with pytest.raises(CotevoError, match="Materialize population_gen_2 first"):
        materialize(project, GENERATIONS[2])


def test_checks_fail_when_they_should(project, server):
    server.chat = lambda _: "Answer: 5"
    project.write_rows([*sums(3), sums(1)[0] | {"id": "again"}])
    output = project.run().output
    for check in (
        "questions_are_distinct",
        "enough_chains",
        "most_problems_have_facts",
        "most_chains_are_usable",
        "some_problem_is_solved",
        "has_samples",
    ):
        assert f"failed its check {check}" in output


def test_the_sensor_adds_the_partitions_that_new_rows_need(project):
    project.config["shard_size"] = 3
    project.save()
    loaded = load_project(project.root)
    (sensor,) = build_definitions(loaded).sensors
    with open_instance(loaded.paths) as instance:
        context = dg.build_sensor_context(instance=instance)
        sensor(context)
        assert instance.get_dynamic_partitions("shards_of_train") == ["0000", "0001"]
        project.write_rows(sums(7))
        sensor(context)
        assert instance.get_dynamic_partitions("shards_of_train") == ["0000", "0001", "0002"]
