from tests.support.recorded import SOLVERS, RecordedTeacher


def test_gsm8ks_recorded_solutions_go_through_and_every_sample_is_one_labelled_correct(project, server, public_data):
    path = public_data / "gsm8k/example_model_solutions.jsonl"
    server.chat = teacher = RecordedTeacher(path)
    project.config["datasets"]["train"]["path"] = str(path)
    project.config["endpoints"]["lab"]["concurrency"] = 64
    project.experiment.update(thinkers=["big"], generations=5)
    project.run()

    right = {
        row["question"].strip(): [row[solver]["solution"] for solver in SOLVERS if row[solver]["is_correct"]]
        for row in teacher.rows
    }
    samples = project.samples()
    for sample in samples:
        assert any(sample["reasoning"] in solution for solution in right[sample["question"]]), sample
    by_generation = project.sql("SELECT generation, problems, solved, new_chains FROM solved_by_generation")
    solvable = sum(map(bool, right.values()))
    print(by_generation, f"solvable: {solvable}", project.standing()["spend"])
    assert {row["problems"] for row in by_generation} == {660}
    assert by_generation[0]["solved"] < by_generation[-1]["solved"] == len(samples) <= solvable
    assert len(samples) > 0.95 * solvable
