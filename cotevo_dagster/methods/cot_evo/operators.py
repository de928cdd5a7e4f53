"""Recombination, and the add, delete and innovate mutations. Each writes into a child's draft."""

from ...models.calls import CallFailedError
from ...records import Candidate
from .drafts import Draft
from .pool import solve
from .shapes import Advice, Facts, cut_among
from .thoughts import as_prefix, join_continuation, split_thoughts

_FALLBACK_SHARE_KEPT = 0.8


async def recombine(draft: Draft, target: Candidate, provider: Candidate) -> None:
    """The target up to where it goes wrong, continued with what only the provider knows."""
    case, caller = draft.case, draft.caller
    prefix = await _sound_prefix(draft, target)
    prompt = case.prompt("extract", target=target.reasoning, provider=provider.reasoning)
    facts = case.without_the_answer((await caller.structured("extract", draft.model, prompt, Facts)).facts)
    draft.notes["info"] = "\n".join(facts)

    if not prefix:
        reply = await caller.chat("continue", draft.model, case.prompt("continue", facts=facts, opening=""))
        draft.take(reply.content, reply.reasoning)
        return
    as_assistant = case.lab.gateway.backends.chat(draft.model).continues_prefix
    draft.notes["continued_by"] = "assistant_prefix" if as_assistant else "prompt"
    prompt = case.prompt("continue", facts=facts, opening="" if as_assistant else prefix)
    reply = await caller.chat("continue", draft.model, prompt, prefix=prefix if as_assistant else None)

    # Asked in a prompt, a model's thinking is about the request, and only its reply continues the chain.
    thought_on = as_assistant and bool(reply.reasoning)
    joined = join_continuation(prefix, reply.reasoning if thought_on else reply.content)
    if joined is None or joined == prefix:
        draft.take(reply.content, reply.reasoning)
        draft.rejection = "restarted" if joined is None else "not_continued"
    elif thought_on:
        draft.take(reply.content, thinking=joined)
    else:
        draft.take(joined)


async def add(draft: Draft, target: Candidate) -> None:
    await _edit(draft, "add", target.text)


async def delete(draft: Draft, target: Candidate) -> None:
    await _edit(draft, "delete", target.text)


async def innovate(draft: Draft, target: Candidate) -> None:
    """Diagnose with the gold answer, solve afresh without it, then trim."""
    case = draft.case
    prompt = case.prompt("diagnose", gold=case.problem.answer, chain=target.text)
    advice = case.without_the_answer((await draft.caller.structured("diagnose", draft.model, prompt, Advice)).advice)
    draft.notes["advice"] = "\n".join(advice)
    await solve(draft, facts=[], advice=advice)

    untrimmed, answer = (draft.reasoning, draft.response), draft.answer()
    try:
        await _edit(draft, "delete", draft.text)
        faithful = bool(draft.reasoning) and answer in (None, draft.answer())
    except CallFailedError:
        faithful = False
    if not faithful:
        draft.reasoning, draft.response = untrimmed
        draft.notes["trimming"] = "discarded: it failed, or changed the answer"


async def _sound_prefix(draft: Draft, target: Candidate) -> str:
    thoughts = split_thoughts(target.reasoning)
    kept = 0
    if len(thoughts) > 1:
        prompt = draft.case.prompt("cut", thoughts=thoughts)
        try:
            cut = await draft.caller.structured("cut", draft.model, prompt, cut_among(len(thoughts)), greedy=True)
            kept = cut.first_wrong_step - 1
        except CallFailedError:
            kept = int(len(thoughts) * _FALLBACK_SHARE_KEPT)
            draft.notes["cut_by"] = "fixed share, since the model named no step"
    draft.notes["cut"] = f"kept {kept} of {len(thoughts)} thoughts"
    return as_prefix(thoughts[:kept])


async def _edit(draft: Draft, edit: str, chain: str) -> None:
    reply = await draft.caller.chat(edit, draft.model, draft.case.prompt(edit, chain=chain))
    # Any thinking is about the edit, not the problem.
    draft.take(reply.content)
