import re
from collections import Counter

import pytest

from tests.support.loopback import Loopback, completion
from tests.support.project import ProjectFolder
from tests.support.teacher import Teacher, chain, prompt_of, purpose_of, rng_for, sums, terms_of


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    with Loopback(Teacher(right=0.08)) as server:
        project = ProjectFolder(tmp_path_factory.mktemp("paper"), server.url, 20, schedule="paper", generations=5)
        project.run()
        project.chats = server.chats
        yield project


def test_the_paper_schedule_makes_21_chains_for_every_problem(paper):
    assert set(paper.column("SELECT count(*) FROM candidates GROUP BY problem_id")) == {21}
    assert set(paper.column("SELECT len(members) FROM populations")) == {6}


def test_the_pool_mixes_models_strategies_and_knowledge(paper):
    pool = paper.sql("SELECT problem_id, model, strategy, operator FROM candidates WHERE generation = 0")
    own = [row for row in pool if row["problem_id"] == "p0"]
    assert Counter((row["model"], row["strategy"]) for row in own) == {
        ("big", "step-by-step"): 1,
        ("big", "tree-of-thought"): 1,
        ("big", "backward"): 1,
        ("other", "backward"): 3,
    }
    assert Counter(row["operator"] for row in own) == {"initial": 4, "initial_with_knowledge": 2}
    assert set(paper.column("SELECT model FROM candidates WHERE generation = 0 AND slot = 0")) == {"big", "other"}


def test_every_operator_is_used_by_the_author_of_a_target_from_the_front(paper):
    children = paper.sql(
        """SELECT child.operator, child.model = target.model AS by_author, target.status,
                  len(list_filter(standings, lambda s: s.on_front AND s.candidate_id = target.candidate_id)) AS on_front
           FROM candidates child JOIN lineage ON child_id = child.candidate_id AND role = 'target'
           JOIN candidates target ON target.candidate_id = parent_id
           JOIN populations p ON p.problem_id = child.problem_id AND p.generation = child.generation"""
    )
    assert len(children) == 20 * 15
    assert {child["operator"] for child in children} == {"recombine", "add", "delete", "innovate"}
    assert all(child["by_author"] and child["on_front"] for child in children)
    assert {child["status"] for child in children if child["operator"] == "recombine"} == {"wrong"}


def test_a_recombined_child_keeps_its_targets_first_thought_once_and_has_another_provider(paper):
    children = paper.sql(
        """SELECT child.reasoning, target.reasoning AS target, a.parent_id != b.parent_id AS apart
           FROM candidates child JOIN lineage a ON a.child_id = child.candidate_id AND a.role = 'target'
           JOIN lineage b ON b.child_id = child.candidate_id AND b.role = 'provider'
           JOIN candidates target ON target.candidate_id = a.parent_id"""
    )
    assert children
    for child in children:
        kept, cut = child["target"].splitlines()[:2]
        assert child["reasoning"].startswith(kept + "\n")
        assert (child["reasoning"].count(kept), cut in child["reasoning"], child["apart"]) == (1, False, True)


def test_only_knowledge_writing_and_diagnosis_are_shown_the_gold_answer(paper):
    for body in paper.chats:
        prompt, gold = prompt_of(body), sum(terms_of(body))
        assert (f"Correct answer: {gold}" in prompt) == (purpose_of(body) in ("knowledge", "diagnose"))
        if purpose_of(body) in ("solve", "continue"):
            assert str(gold) not in prompt
    passed_on = "".join(prompt_of(body) for body in paper.chats if purpose_of(body) in ("solve", "continue"))
    assert all(text in passed_on for text in ("column by column", "Mind the carry", "carries over"))


def test_the_sample_is_the_fittest_correct_chain_ever_made_and_an_unsolved_problem_has_none(paper):
    best = paper.sql("SELECT problem_id, max(fitness) FROM candidates WHERE status = 'correct' GROUP BY 1 ORDER BY 1")
    assert [list(row.values()) for row in best] == [[row["problem_id"], row["fitness"]] for row in paper.samples()]
    assert (
        paper.value("SELECT count(*) FROM samples s JOIN problems p USING (problem_id) WHERE s.answer != p.answer") == 0
    )
    solved = paper.column("SELECT solved FROM solved_by_generation")
    assert solved == sorted(solved)
    assert solved[0] < solved[-1] == len(best) < 20


def test_adaptive_stops_a_problem_at_the_ceiling_and_no_sooner(project, server):
    server.chat = Teacher(right=0.4)
    project.experiment.update(length_bounds=[10, 60])
    project.write_rows(sums(20))
    project.run()
    made = project.sql(
        """SELECT count(*) AS chains, max(fitness) AS best, arg_max(fitness, (generation, slot)) AS last,
                  count(*) FILTER (fitness = 1.8) AS at_ceiling
           FROM candidates GROUP BY problem_id"""
    )
    assert all(row["chains"] == 12 for row in made if row["best"] < 1.8)
    stopped = [row for row in made if row["best"] == 1.8]
    assert min(row["chains"] for row in stopped) == 1
    assert all(row["last"] == 1.8 and row["at_ceiling"] == 1 for row in stopped)
    assert len(stopped) < len(made)


def test_a_chain_that_mentions_its_help_is_kept_as_rejected_and_is_never_a_sample_or_a_parent(project, server):
    teacher = Teacher(right=0)

    def tell(body):
        if purpose_of(body) in ("solve", "continue") and re.search("Advice|Background facts|<info>", prompt_of(body)):
            excuse = rng_for(body).choice(["Using the hint.", "This matches the given answer.", "Unlike the draft."])
            return f"{excuse}\n{chain(body, right=True)}"
        if purpose_of(body) in ("add", "delete"):
            return "Here is a revised version.\n" + chain(body, right=True)
        return teacher(body)

    server.chat = tell
    project.run()
    assert project.samples() == []
    assert project.standing()["lost_chains"] == {"residue": 8 * 8}
    assert (
        project.value(
            "SELECT count(*) FROM lineage JOIN candidates ON candidate_id = parent_id WHERE status != 'wrong'"
        )
        == 0
    )
    assert project.value("SELECT count(DISTINCT child_id) FROM lineage") == 8 * 6


def test_a_thinking_models_chain_is_its_thinking_but_its_thinking_about_an_edit_is_not(project, server):
    teacher = Teacher(right=0.5)

    def think(body):
        if purpose_of(body) == "solve":
            thinking, _, answer = teacher.text(body).rpartition("\n")
            return completion(answer, reasoning_content=thinking)
        return completion(teacher.text(body), reasoning_content="The user wants me to rewrite the draft.")

    server.chat = think
    project.experiment.update(schedule="paper")
    project.run()
    chains = project.sql("SELECT reasoning, response, status FROM candidates")
    assert len(chains) == 8 * 12
    assert all(re.search(r"= \d+\.$", row["reasoning"]) and row["response"].startswith("Answer") for row in chains)
    assert {row["status"] for row in chains} == {"correct", "wrong"}


def test_an_answer_given_only_in_the_thinking_is_no_answer(project, server):
    teacher = Teacher(right=1)
    server.chat = lambda body: completion("Hope that helps!", reasoning=teacher.text(body))
    project.experiment.update(generations=0)
    project.run()
    assert project.sql("SELECT DISTINCT status, reason FROM candidates") == [{"status": "wrong", "reason": "no_answer"}]


@pytest.mark.parametrize("manner", ["continues", "echoes", "misfiles", "restarts"])
def test_after_a_real_assistant_prefix_the_child_has_it_once_or_is_rejected(project, server, manner):
    teacher = Teacher(right=0)

    def go_on(body):
        if len(body["messages"]) == 1:
            return teacher(body)
        assert body["continue_final_message"]
        prefix, rest = body["messages"][-1]["content"], chain(body, right=True)
        if manner == "misfiles":
            return completion(None, reasoning=rest)
        return {"continues": rest, "echoes": prefix + rest, "restarts": f"Starting over.\n{prefix}{rest}"}[manner]

    server.chat = go_on
    project.config["endpoints"]["lab"]["provider"] = "vllm"
    project.experiment.update(recombination=1, generations=1)
    project.run()
    children = project.sql(
        """SELECT c.status, c.reasoning, prefix FROM candidates c JOIN calls ON call_id = call_ids[-1]
           WHERE operator = 'recombine' AND notes['continued_by'] = 'assistant_prefix'"""
    )
    assert len(children) >= 8
    for child in children:
        assert child["status"] == ("rejected" if manner == "restarts" else "correct")
        assert manner == "restarts" or (
            child["reasoning"].startswith(child["prefix"]),
            child["reasoning"].count(child["prefix"]),
        ) == (True, 1)


def test_a_judge_that_gives_no_score_leaves_the_term_null(project, server):
    teacher = Teacher(right=1)
    server.chat = lambda body: '{"score": 9}' if purpose_of(body) == "judge" else teacher(body)
    project.write_rows([{"question": "What is 1000 plus 2000?", "answer": 3000}])
    project.run()
    assert project.column("SELECT DISTINCT knowledge_score FROM candidates") == [None]
    assert project.samples()[0]["fitness"] == 1.3
    assert set(project.standing()["failed_calls"]) == {"unreadable"}
