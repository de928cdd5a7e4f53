"""The calls that go into one piece of work, such as a candidate."""

from dataclasses import dataclass, field

from ..records import Position
from .calls import CallFailedError, Step
from .chat import Outcome
from .entries import Entry
from .gateway import Gateway
from .structured import Shape, read_shape, schema_of

_STRUCTURED_ATTEMPTS = 2


@dataclass
class Caller:
    gateway: Gateway
    problem_id: str
    position: Position
    depth: float
    call_ids: list[str] = field(default_factory=list)

    def step(self, purpose: str, attempt: int = 0) -> Step:
        return Step(self.problem_id, self.position, purpose, attempt, self.depth)

    async def chat(self, purpose: str, model: str, prompt: str, prefix: str | None = None) -> Entry:
        entry = await self.gateway.chat(model, prompt, self.step(purpose), prefix=prefix)
        self.call_ids.append(entry.call_id)
        if entry.outcome is not Outcome.OK:
            raise CallFailedError(entry)
        return entry

    async def structured(
        self, purpose: str, model: str, prompt: str, shape: type[Shape], *, greedy: bool = False
    ) -> Shape:
        """An unreadable reply gets one more attempt, at the model's own temperature so that it can differ."""
        for attempt in range(_STRUCTURED_ATTEMPTS):
            entry = await self.gateway.chat(
                model,
                prompt,
                self.step(purpose, attempt),
                temperature=0 if greedy and attempt == 0 else None,
                schema=schema_of(shape),
                readable=lambda content: read_shape(content, shape) is not None,
            )
            self.call_ids.append(entry.call_id)
            if entry.outcome not in (Outcome.OK, Outcome.UNREADABLE):
                break
            if value := read_shape(entry.content, shape):
                return value
        raise CallFailedError(entry)
