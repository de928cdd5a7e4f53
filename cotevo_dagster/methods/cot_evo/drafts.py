"""A chain while it is being written, and the candidate that it becomes."""

from dataclasses import dataclass, field

from ...hashing import digest
from ...models.caller import Caller
from ...records import Candidate, Parent
from .case import Case


@dataclass
class Draft:
    case: Case
    caller: Caller
    generation: int
    slot: int
    operator: str
    model: str
    strategy: str
    parents: tuple[Parent, ...] = ()
    reasoning: str = ""
    response: str = ""
    notes: dict[str, str] = field(default_factory=dict)
    rejection: str | None = None

    @property
    def text(self) -> str:
        return f"{self.reasoning}\n\n{self.response}".strip()

    def take(self, content: str, thinking: str = "") -> None:
        """A model that did not think apart from its reply reasoned in it, up to the answer."""
        if thinking.strip():
            self.reasoning, self.response = thinking.strip(), content.strip()
        elif found := self.case.lab.task.extract(content, self.case.problem):
            self.reasoning, self.response = found.working.strip(), self.case.lab.task.state(found.answer)
        else:
            self.reasoning, self.response = content.strip(), ""

    def answer(self) -> str | None:
        """Read from the response alone: an answer that stands only in the thinking was never given."""
        found = self.case.lab.task.extract(self.response, self.case.problem)
        return found.answer if found else None

    def finish(self) -> Candidate:
        lab, problem = self.case.lab, self.case.problem
        position = (problem.problem_id, problem.version, lab.round, self.generation, self.slot)
        call_ids = tuple(self.caller.call_ids)
        return Candidate(
            candidate_id=digest(lab.experiment, position, self.parents, call_ids, self.reasoning, self.response),
            problem_id=problem.problem_id,
            problem_version=problem.version,
            round=lab.round,
            generation=self.generation,
            slot=self.slot,
            operator=self.operator,
            model=self.model,
            model_name=lab.gateway.config.models[self.model].name,
            strategy=self.strategy,
            parents=self.parents,
            call_ids=call_ids,
            reasoning=self.reasoning,
            response=self.response,
            notes=self.notes,
        )
