import asyncio
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest

from cotevo_dagster.records import Problem
from cotevo_dagster.tasks.grading import Grade, grade
from cotevo_dagster.tasks.math import MathTask

TOWER = "9^{9^{9^{9}}}"


@pytest.fixture(scope="module")
def task():
    with closing(MathTask()) as task:
        yield task


def grade_all(task, pairs):
    async def run():
        problems = [Problem("p", "Find $x$.", task.read_gold(gold, "", ())) for _, gold in pairs]
        return await asyncio.gather(*(grade(task, r, p) for (r, _), p in zip(pairs, problems, strict=True)))

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("reply", "gold"),
    [
        ("2*234 = 468, so the answer is **73**", "73"),
        (r"\boxed{\text{13}}", "13"),
        (r"\boxed{0.5}", r"$\frac12$"),
        (r"\boxed{\sqrt{117}}", r"So it is $\boxed{3\sqrt{13}}$."),
        (r"\boxed{√2}", r"\sqrt2"),
        (r"\boxed{90°}", r"90^\circ"),
        (r"\boxed{5 \text{ cm}^2}", "5"),
        (r"\boxed{10080}", r"10,\!080"),
        (r"\boxed{East}", r"\text{east}"),
        (r"\boxed{x > 2}", r"(2,\infty)"),
        (r"\boxed{0.0}", "0"),
        (r"\boxed{-5x+y-9=0}", "5x-y+9=0"),
        (r"So $x=\boxed{1}$ or $x=\boxed{-2}$.", "-2, 1"),
        (r"First \boxed{3}. Doubling gives \boxed{6}.", "6"),
        (r"Answer: $\frac{3}{4}$", "0.75"),
        (r"The final answer is $x+1$. I hope it is correct.", "1+x"),
        (r"Therefore, the value of $x$ is $\frac{3}{4}$.", "0.75"),
        ("Therefore there are 12 ways.", "12"),
        ("The answer is\n\\[\n\\frac{3}{4}\n\\]", "0.75"),
    ],
)
def test_equal_mathematics_matches(task, reply, gold):
    assert grade_all(task, [(reply, gold)])[0].correct


@pytest.mark.parametrize(
    ("reply", "gold"),
    [
        ("2*234 = 468, so the answer is **73**", "234"),
        ("5x-y+9=0", "x+2y+1=0"),
        ("5x-y+9=0", "0"),
        (r"\boxed{x^2+2=0}", "x^2+1=0"),
        (r"\boxed{2t}", "2"),
        (r"\boxed{5 \text{ or more}}", "5"),
        (r"\boxed{5\text{ million}}", "5"),
        (r"\boxed{0.0000002}", "0.0000001"),
        (r"\boxed{2^{-99}}", "2^{-100}"),
        (r"\boxed{52_9}", "52_8"),
        (r"\boxed{(2,1)}", "(1,2)"),
        (r"\boxed{12} or \boxed{13}", "13"),
        (r"\boxed{12} or 13", "12"),
        (r"\boxed{12}. Wait, that is wrong.", "12"),
        ("The answer is $12$ or $13$.", "13"),
        ("The answer is not $12$.", "12"),
        (r"<think>\boxed{12}</think>", "12"),
        (r"\boxed{}", "0"),
        (r"\boxed{\frac{1}{}", "1"),
    ],
)
def test_different_mathematics_does_not_match(task, reply, gold):
    assert not grade_all(task, [(reply, gold)])[0].correct


def test_a_closing_box_is_not_working_but_a_calculation_is(task):
    problem = Problem("p", "", "")
    assert task.extract("$$\n2+2\n$$\n\\boxed{4}", problem) == ("4", "$$\n2+2\n$$")
    assert task.extract("So $2+2=\\boxed{4}$.", problem) == ("4", "So $2+2=\\boxed{4}$.")
    assert task.extract("Double it.\n$x = 4$", problem) == ("x = 4", "Double it.\n$x = 4$")


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ("", "empty"),
        ("$ $", "empty"),
        ("The claim follows by induction.", "prose"),
        (r"\frac{1}{2", "braces"),
        ("\frac{1}{2}", "backslash"),
    ],
)
def test_unusable_gold_is_refused_with_its_cause(task, field, cause):
    with pytest.raises(ValueError, match=cause):
        task.read_gold(field, "", ())


@pytest.mark.parametrize(
    ("gold", "text", "revealed"),
    [
        (r"\frac{3}{4}", "It comes to 0.75.", True),
        (r"3\sqrt{13}", "Expect 3√13.", True),
        (r"\frac{\pi}{2}", "The angle is π/2.", True),
        (r"\text{east}", "He faces East.", True),
        ("x=5", "There are five.", True),
        (r"\text{east}", "Use at least one turn.", False),
        (r"3\sqrt{13}", "Use the distance formula.", False),
    ],
)
def test_advice_that_holds_the_result_reveals_it(task, gold, text, revealed):
    assert task.reveals(text, Problem("p", "", gold)) == revealed


@pytest.mark.parametrize("threads", [1, 16])
def test_grading_works_off_the_main_thread(task, threads):
    pairs = [(r"\boxed{\dfrac{63}{400}}", r"\frac{63}{400}"), (r"\boxed{\frac{64}{400}}", r"\frac{63}{400}")]
    with ThreadPoolExecutor(threads) as pool:
        results = list(pool.map(lambda _: grade_all(task, pairs), range(16)))
    assert [[result.correct for result in pair] for pair in results] == [[True, False]] * 16


def test_an_endless_comparison_times_out_alone_and_start_up_is_not_charged():
    ordinary, endless = (r"\boxed{2/4}", "0.5"), (rf"\boxed{{{TOWER}}}", "1")
    with closing(MathTask(cpu_seconds=0.4)) as task:
        grades = grade_all(task, [ordinary, endless, endless, ordinary])
    right, timed_out = Grade("2/4", True, False), Grade(TOWER, False, True)
    assert grades == [right, timed_out, timed_out, right]


def test_busy_and_idle_workers_end_when_their_parent_is_killed():
    script = f"""
import asyncio, sys
from cotevo_dagster.records import Problem
from cotevo_dagster.tasks.math import MathTask

async def main(task):
    await task.matches("2/2", Problem("p", "", "1"))
    endless = asyncio.create_task(task.matches({TOWER!r}, Problem("p", "", "1")))
    await asyncio.sleep(0.3)
    print("sympy" in sys.modules, flush=True)
    await endless

asyncio.run(main(MathTask(cpu_seconds=2)))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as parent:
        imported_sympy = parent.stdout.readline().strip()
        children = psutil.Process(parent.pid).children()
        parent.kill()
    assert imported_sympy == "False"
    assert len(children) >= 2
    for child in children:
        with suppress(psutil.NoSuchProcess):
            while child.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.05)


def test_math_500_golds_match_themselves_and_not_each_other(task, public_data):
    rows = [json.loads(line) for line in (public_data / "math500/test500.jsonl").read_bytes().splitlines()]
    # The thin space keeps equal strings from settling it without a parse.
    own = grade_all(task, [(task.state("\\!" + row["answer"]), row["answer"]) for row in rows])
    assert all(result.correct for result in own)
    golds = list(dict.fromkeys(row["answer"] for row in rows))
    shuffled = grade_all(task, list(zip(map(task.state, golds), golds[1:], strict=False)))
    assert not any(result.correct or result.timed_out for result in shuffled)
    solutions = grade_all(task, [(row["solution"], row["answer"]) for row in rows if "boxed" in row["solution"]])
    assert all(result.correct for result in solutions)
