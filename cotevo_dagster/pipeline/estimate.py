"""What is still to pay, as a range: replay the journal, and forecast from where each problem stops."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import fmean

from ..methods.cot_evo.evolution import Evolution
from ..methods.cot_evo.forecast import Need, forecast
from ..methods.cot_evo.population import Population, State
from ..models.billing import BYTES_PER_TOKEN, price_of
from ..models.budget import Spend
from ..models.calls import SCORING
from ..models.chat import Outcome
from .workbench import Workbench

_INSTRUCTION_TOKENS = (30, 250)
_CHAIN_PURPOSES = {"solve", "continue", "add", "delete"}
# Until a model has written this many replies of a kind, they may be anything up to its max_tokens.
_CALLS_THAT_TELL = 5
_SHORTEST_REPLY = {"chain": 50, "json": 5}
_SPREAD = (0.7, 1.3)


@dataclass
class Amount:
    calls: int = 0
    tokens: int = 0
    cost: float | None = 0
    """None if a model has no price."""
    capped: Spend = field(default_factory=Spend)
    """The part that counts against caps."""


@dataclass
class Estimate:
    bench: Workbench
    problems: int = 0
    unfinished: int = 0
    _question_tokens: float = 0
    _needs: tuple[Counter[Need], Counter[Need]] = field(default_factory=lambda: (Counter(), Counter()))

    def add(self, evolution: Evolution, history: list[Population]) -> None:
        self.problems += 1
        if history[-1].state is State.SUSPENDED:
            self.unfinished += 1
            self._question_tokens += len(self.bench.task.prompt(evolution.case.problem).encode()) / BYTES_PER_TOKEN
            for total, needs in zip(self._needs, forecast(evolution, history), strict=True):
                total.update(needs)

    @property
    def low(self) -> Amount:
        return self._price(0)

    @property
    def high(self) -> Amount:
        return self._price(1)

    @property
    def unmeasured(self) -> list[str]:
        """Models whose replies could so far only be bounded by their max_tokens."""
        needs = self._needs[1]
        return sorted({need.model for need in needs if need.writes != "nothing" and not self._mean_reply(need)})

    def fits_the_caps(self) -> bool:
        """Whether even the high end does."""
        most = self.high.capped
        return not any(cap.setting_passed(self.bench.spent(cap.scope), most) for cap in self.bench.caps)

    def __str__(self) -> str:
        low, high = self.low, self.high
        text = f"{low.calls:,} to {high.calls:,} calls, {low.tokens:,} to {high.tokens:,} tokens"
        return text + (f", cost {low.cost or 0:,.4f} to {high.cost:,.4f}" if high.cost else "")

    def _price(self, end: int) -> Amount:
        amount = Amount()
        thinkers = [Need(thinker.model, 0, "chain") for thinker in self.bench.settings.thinkers]
        chain = fmean(self._reply_tokens(need, end) for need in thinkers)
        question = self._question_tokens / max(self.unfinished, 1) + _INSTRUCTION_TOKENS[end]
        for need, calls in self._needs[end].items():
            model = self.bench.project.config.models[need.model]
            prompt, reply = (
                calls * (question + need.chains_read * chain),
                calls * self._reply_tokens(need, end),
            )
            cost = price_of(model, prompt, reply)
            amount.calls += calls
            amount.tokens += round(prompt + reply)
            amount.cost = None if cost is None or amount.cost is None else amount.cost + cost
            if model.endpoint:
                amount.capped += Spend(cost or 0, round(prompt + reply))
        return amount

    def _reply_tokens(self, need: Need, end: int) -> float:
        if need.writes == "nothing":
            return 0
        cap, mean = self.bench.project.config.models[need.model].max_tokens, self._mean_reply(need)
        return min(cap, mean * _SPREAD[end] if mean else (_SHORTEST_REPLY[need.writes], cap)[end])

    def _mean_reply(self, need: Need) -> float | None:
        name = self.bench.project.config.models[need.model].name
        totals = [
            total
            for total in self.bench.journal.index.totals()
            if (total.experiment, total.model_name) == (self.bench.name, name)
            and total.outcome in (Outcome.OK, Outcome.CUT_OFF)
            and total.purpose != SCORING
            and (total.purpose in _CHAIN_PURPOSES) == (need.writes == "chain")
        ]
        calls = sum(total.calls for total in totals)
        return sum(total.completion_tokens for total in totals) / calls if calls >= _CALLS_THAT_TELL else None
