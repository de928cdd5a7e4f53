"""cotevo audit: where a sample came from."""

from collections.abc import Iterator
from pathlib import Path
from textwrap import indent
from typing import Any

import click

from .terminal import json_option, show, show_json

Node = dict[str, Any]


@click.command()
@click.argument("sample_id")
@click.option("--calls", is_flag=True, help="Also print every prompt and raw reply. The JSON always has them.")
@json_option
def audit(sample_id: str, calls: bool, as_json: bool) -> None:
    """Show where a sample came from."""
    trail = read_trail(Path(), sample_id)
    if as_json:
        show_json(trail)
        return
    show_trail(trail)
    if calls:
        for node in (*reversed(trail["ancestors"]), trail):
            _show_calls(node)
    else:
        show(f"\nFor every prompt and raw reply: cotevo audit {trail['sample_id']} --calls")


def read_trail(root: Path, sample_id: str) -> Node:
    import duckdb

    from ..audit.trail import trace_sample
    from ..config.loading import find_project
    from ..models.journal import Journal
    from ..warehouse.store import Store

    paths = find_project(root)
    with duckdb.connect() as db:
        store = Store(paths, db)
        with Journal(paths) as journal:
            return trace_sample(store, journal, sample_id)


def show_trail(trail: Node) -> None:
    problem = trail["problem"]
    judged = "not judged" if trail["knowledge_score"] is None else f"{trail['knowledge_score']} of 5"
    show(f"Sample   {trail['sample_id']}{'' if trail['current'] else '  (not a current sample)'}")
    show(f"Problem  {trail['problem_id']}, row {problem['row']} of {problem['file']}; gold answer {problem['answer']}")
    show(f"Made     in round {trail['round']}, generation {trail['generation']}, by {trail['operator']}")
    show(f"Model    {trail['model']} ({trail['model_name']}), {trail['strategy']}")
    show(
        f"Fitness  {trail['fitness']}: exact match {trail['exact_match']}, "
        f"length {trail['length_score']} ({trail['tokens']} tokens), knowledge {judged}"
    )
    show(f"Run      {trail['run_id']} (Dagster)")
    show(f"\nQuestion\n{_block(problem['question'])}")
    show(f"\nChain\n{_block(trail['reasoning'])}\n{_block(trail['response'])}")
    show("\nAncestry")
    nodes = {node["candidate_id"]: node for node in trail["ancestors"]}
    show(_block("\n".join(_tree(trail, "sample", nodes, set()))))


def _tree(node: Node, role: str, nodes: dict[str, Node], drawn: set[str]) -> Iterator[str]:
    if node["candidate_id"] in drawn:
        yield f"{role}: {node['candidate_id']}, as above"
        return
    drawn.add(node["candidate_id"])
    yield (
        f"{role}: generation {node['generation']}, {node['operator']} by {node['model']}, "
        f"{node['status']} ({node['answer'] or 'no answer'}), fitness {node['fitness']}, id {node['candidate_id']}"
    )
    for parent in node["parents"]:
        branch, trunk = ("└─ ", "   ") if parent is node["parents"][-1] else ("├─ ", "│  ")
        for number, line in enumerate(_tree(nodes[parent["parent_id"]], parent["role"], nodes, drawn)):
            yield (trunk if number else branch) + line


def _show_calls(node: Node) -> None:
    for call in node["calls"]:
        show(
            f"\n── {node['candidate_id']}: {call['purpose']} by {call['model']}, {call['outcome']} ({call['call_id']})"
        )
        parts = [("Prompt", message["content"]) for message in call["messages"]]
        parts += [("Prefix", call["prefix"]), ("Thinking", call["reasoning"]), ("Reply", call["content"])]
        for label, text in parts:
            if text:
                show(f"{label}\n{_block(text)}")


def _block(text: str) -> str:
    return indent(text, "  ")
