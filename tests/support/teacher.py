"""A scripted teacher for sums. Its reply depends only on the request, so any two runs can be compared."""

import json
import random
import re

from tests.support.loopback import completion

_PURPOSES = {
    "Reason back from the correct answer": "knowledge",
    "Rate how accurately": "judge",
    "The numbered steps below": "cut",
    "List the correct facts": "extract",
    "Use the correct answer to find": "diagnose",
    "Write the draft out again with the": "add",
    "Write the draft out again without": "delete",
}
_WORDS = ["carry", "digits", "units", "tens", "column", "total", "sum", "check", "line", "place", "value", "count"]


def sums(count, start=0):
    return [
        {"id": f"p{n}", "question": f"What is {1000 + n} plus {2000 + 7 * n}?", "answer": str(3000 + 8 * n)}
        for n in range(start, start + count)
    ]


def prompt_of(body):
    return body["messages"][0]["content"]


def purpose_of(body):
    prompt = prompt_of(body)
    if "<info>" in prompt or "has already begun" in prompt or len(body["messages"]) > 1:
        return "continue"
    return next((purpose for opening, purpose in _PURPOSES.items() if prompt.startswith(opening)), "solve")


def terms_of(body):
    return tuple(map(int, re.search(r"What is (\d+) plus (\d+)\?", prompt_of(body)).groups()))


def problem_of(body):
    return f"p{terms_of(body)[0] - 1000}"


def rng_for(body):
    return random.Random(json.dumps([body["model"], body["messages"], body.get("seed")]))


def chain(body, right):
    rng, (left, other) = rng_for(body), terms_of(body)
    result = left + other + (0 if right else rng.randint(1, 9))
    steps = [" ".join(rng.choices(_WORDS, k=rng.randint(4, 9))).capitalize() + "." for _ in range(rng.randint(2, 5))]
    return "\n".join([*steps, f"So {left} + {other} = {result}.", f"Answer: {result}"])


class Teacher:
    def __init__(self, right=0.25, scores=(3, 4, 5)):
        self.right, self.scores = right, scores

    def __call__(self, body):
        text = self.text(body)
        return completion(text, usage=(len(prompt_of(body).split()), len(text.split())))

    def text(self, body):
        rng, gold = rng_for(body), sum(terms_of(body))
        match purpose_of(body):
            case "knowledge":
                return json.dumps({"facts": ["Addition works column by column.", f"The sum is {gold}."]})
            case "extract":
                return json.dumps({"facts": ["A full column carries over.", f"It comes to {gold}."]})
            case "diagnose":
                return json.dumps({"advice": ["Mind the carry.", f"You should reach {gold}."]})
            case "judge":
                return json.dumps({"score": rng.choice(self.scores)})
            case "cut":
                return json.dumps({"first_wrong_step": 2})
            case "add" | "delete":
                return chain(body, f"Answer: {gold}\n</draft>" in prompt_of(body))
            case _:
                return chain(body, rng.random() < self.right)
