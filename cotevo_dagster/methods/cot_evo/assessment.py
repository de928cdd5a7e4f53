"""A candidate's verdict: whether it may be used at all, and its fitness."""

from dataclasses import dataclass, replace
from functools import cached_property

from ...hashing import digest
from ...models.calls import CallFailedError, identify
from ...records import Candidate, Problem, Status, Verdict
from ...tasks.base import GradingTimeoutError
from .case import Case, Lab
from .fitness import LengthBounds, Weights, score_length
from .residue import find_residue
from .shapes import Rating
from .templates import prompts_version


@dataclass(frozen=True)
class Scorer:
    lab: Lab
    bounds: LengthBounds
    tokenizer: str

    @cached_property
    def weights(self) -> Weights:
        return Weights(self.lab.settings.length_weight, self.lab.settings.knowledge_weight)

    @cached_property
    def version(self) -> str:
        lab, settings = self.lab, self.lab.settings
        judges = [identify(lab.gateway.config.models[model]) for model in (settings.judge, settings.knowledge)]
        scale = (self.weights, list(self.bounds), self.tokenizer)
        return digest(lab.task.name, lab.task.version, judges, prompts_version(), scale)

    def fail(self, candidate: Candidate, reason: str) -> Verdict:
        return Verdict(candidate.candidate_id, self.version, Status.FAILED, reason)

    def reject(self, candidate: Candidate, reason: str) -> Verdict:
        return Verdict(candidate.candidate_id, self.version, Status.REJECTED, reason)

    async def grade(self, case: Case, candidate: Candidate) -> Verdict:
        """All of the verdict that costs no call."""
        task, problem = self.lab.task, case.problem
        if not candidate.reasoning:
            return self.reject(candidate, "no_reasoning")
        if residue := find_residue(candidate.text, task.pose(problem)):
            return self.reject(candidate, f"residue: {residue}")

        found = task.extract(candidate.response, problem)
        correct = await self._matches(found.answer, problem) if found else False
        tokens = self.lab.count_tokens(candidate.text)
        length_score = score_length(tokens, self.bounds)
        return Verdict(
            candidate.candidate_id,
            self.version,
            Status.CORRECT if correct else Status.WRONG,
            reason="grading_timeout" if correct is None else None if found else "no_answer",
            answer=found.answer if found else None,
            tokens=tokens,
            fitness=self.weights.fitness(bool(correct), length_score, None),
            exact_match=float(bool(correct)),
            length_score=length_score,
        )

    async def judge(self, case: Case, candidate: Candidate, graded: Verdict, depth: float) -> Verdict:
        """Adds the knowledge term. A judge that gives no score leaves it null, never a guess."""
        settings = self.lab.settings
        if graded.exact_match is None or graded.length_score is None or not settings.knowledge_weight:
            return graded
        if settings.schedule == "adaptive" and graded.status is Status.WRONG:
            return graded
        prompt = case.prompt("judge", facts=(await case.recall_knowledge(depth)).facts, chain=candidate.text)
        caller = case.timeless_caller(depth)
        try:
            score = (await caller.structured("judge", settings.judge, prompt, Rating, greedy=True)).score
        except CallFailedError:
            score = None
        return replace(
            graded,
            fitness=self.weights.fitness(graded.exact_match, graded.length_score, score),
            knowledge_score=score,
            judge_call_ids=tuple(caller.call_ids),
        )

    async def _matches(self, answer: str, problem: Problem) -> bool | None:
        """Journalled, because whether it times out depends on the machine."""
        task = self.lab.task

        async def compare() -> bool | None:
            try:
                return await task.matches(answer, problem)
            except GradingTimeoutError:
                return None

        key = digest("grade", task.name, task.version, problem.version, answer, length=32)
        matched: bool | None = await self.lab.gateway.remember(key, compare)
        return matched
