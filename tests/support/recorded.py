"""A teacher that replays GSM8K's four recorded model solutions for each question."""

import json
import re

from tests.support.teacher import prompt_of, purpose_of, rng_for

SOLVERS = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")
_OPENING = 40


class RecordedTeacher:
    """Any chain is one of the recorded ones, drawn at random. An edit returns its draft, and the rest is scripted."""

    def __init__(self, path):
        self.rows = [json.loads(line) for line in path.read_text().splitlines()]
        self._by_opening = {}
        for row in self.rows:
            self._by_opening.setdefault(row["question"].strip()[:_OPENING], []).append(row)

    def __call__(self, body):
        prompt, rng = prompt_of(body), rng_for(body)
        match purpose_of(body):
            case "knowledge" | "extract":
                return '{"facts": ["A total is the sum of its parts."]}'
            case "diagnose":
                return '{"advice": ["Read the question again."]}'
            case "judge":
                return '{"score": 5}'
            case "cut":
                return '{"first_wrong_step": 1}'
            case "add" | "delete":
                return re.search(r"<draft>\n(.*)\n</draft>", prompt, re.DOTALL)[1]
        rows = (row for line in prompt.splitlines() for row in self._by_opening.get(line[:_OPENING], ()))
        return next(row for row in rows if row["question"].strip() in prompt)[rng.choice(SOLVERS)]["solution"]
