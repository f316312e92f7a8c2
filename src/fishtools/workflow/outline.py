"""A plan's structure: the actions that it uses, as a tree, and as a Mermaid chart."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .language.plan import (
    AllOf,
    AnyOf,
    Branch,
    CallAction,
    CallWorkflow,
    Compare,
    Condition,
    Format,
    Not,
    Parallel,
    Plan,
    Ref,
    Step,
    Stop,
    Template,
    as_source,
    children,
)


class Tree(NamedTuple):
    label: str
    children: Sequence[Tree] = ()


def action_uses(plan: Plan) -> Iterator[tuple[str, str, bool]]:
    """Each call's path and action, and whether it may never run."""
    return (use[:3] for use in placed_action_uses(plan))


def placed_action_uses(plan: Plan) -> Iterator[tuple[str, str, bool, Step | None]]:
    """The same, with the step whose `runOn` it is under. A sub-workflow is entered once per kind of use."""
    entered = set()
    steps = (*plan.workflow.steps, *plan.workflow.final_steps)
    pending: list[tuple[Step, str, bool, Step | None]] = [(step, "", False, None) for step in reversed(steps)]
    while pending:
        step, prefix, conditional, site = pending.pop()
        path, conditional = prefix + step.id, conditional or step.when is not None
        inner, site = children(step), step if step.run_on else site
        if isinstance(step.body, CallAction):
            yield path, step.body.action, conditional, site
        elif (
            isinstance(step.body, CallWorkflow)
            and (use := (step.body.path, conditional, id(site))) not in entered
        ):
            entered.add(use)
            called = plan.workflows[step.body.path]
            inner = (*called.steps, *called.final_steps)
        conditional = conditional or isinstance(step.body, Branch)
        pending += [(child, f"{path}/", conditional, site) for child in reversed(inner)]


def template_text(template: Template) -> str:
    match template:
        case Ref(_, default):
            return template.text + (f" (default {template_text(default[0])})" if default else "")
        case Format():
            return json.dumps(as_source(template)["$format"], ensure_ascii=False)
        case dict():
            return "{" + ", ".join(f"{key}: {template_text(item)}" for key, item in template.items()) + "}"
        case list():
            return "[" + ", ".join(map(template_text, template)) + "]"
    return json.dumps(as_source(template), ensure_ascii=False)


def condition_text(condition: Condition) -> str:
    match condition:
        case Compare(left, "exists", expected):
            return f"{template_text(left)} {'exists' if expected else 'does not exist'}"
        case Compare(left, op, right):
            return f"{template_text(left)} {op} {template_text(right)}"
        case Not(inner):
            return f"not ({condition_text(inner)})"
        case AllOf(parts) | AnyOf(parts):
            joined = (" and " if isinstance(condition, AllOf) else " or ").join(map(condition_text, parts))
            return f"({joined})" if len(parts) != 1 else joined


def _short(text: str, width: int = 120) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def step_text(step: Step) -> str:
    """What a step does, and how."""
    match step.body:
        case CallAction(action):
            what = action
        case CallWorkflow(_, as_written):
            what = f"workflow {as_written}"
        case Branch(condition):
            what = f"branch on {_short(condition_text(condition))}"
        case Parallel(_, concurrency):
            what = f"parallel, {concurrency} at a time"
        case Stop(reason):
            what = f"stop {_short(template_text(reason))}"
    notes = [
        step.depends_on and f"after {', '.join(step.depends_on)}",
        step.when and f"when {_short(condition_text(step.when))}",
        step.foreach
        and f"for each of {_short(template_text(step.foreach.items))}, {step.foreach.concurrency} at a time",
        step.retry and f"{step.retry.attempts} attempts",
        step.timeout and f"timeout {step.timeout:g} s",
        step.allow_failure and "may fail",
        step.secret and "secret",
        step.run_on
        and f"on {step.run_on.service}"
        + f" {_short(template_text(step.run_on.options))}" * bool(step.run_on.options),
    ]
    return what + "".join(f"; {note}" for note in notes if note)


def tree(plan: Plan, *, with_inputs: bool = False) -> Tree:
    """A sub-workflow's steps are shown at its first call."""
    root = Tree(plan.workflow.id + (f"  {plan.workflow.title}" if plan.workflow.title else ""), [])
    shown = set()
    pending: list[tuple[Any, list[Tree]]] = [(plan.workflow, root.children)]  # type: ignore[list-item]
    while pending:
        subject, siblings = pending.pop()
        inner: list[Any]
        if isinstance(subject, Step):
            label, inner = f"{subject.id}  {step_text(subject)}", list(children(subject))
            body = subject.body
            if with_inputs and isinstance(body, CallAction | CallWorkflow) and body.inputs:
                label += f"; with {_short(template_text(body.inputs))}"
            if isinstance(body, Branch):
                inner = [side for side in (("then", body.then), ("else", body.otherwise)) if side[1]]
            elif isinstance(body, CallWorkflow):
                label += " (shown above)" * (body.path in shown)
                inner = [] if body.path in shown else [plan.workflows[body.path]]
                shown.add(body.path)
        elif type(subject) is tuple:
            label, inner = subject[0], list(subject[1])
        else:
            parts = [*subject.steps, *([("finally", subject.final_steps)] if subject.final_steps else [])]
            pending += [(part, siblings) for part in reversed(parts)]
            continue
        branches: list[Tree] = []
        siblings.append(Tree(label, branches))
        pending += [(part, branches) for part in reversed(inner)]
    return root


def tree_lines(root: Tree) -> Iterator[str]:
    pending = [(root, "", "")]
    while pending:
        node, lead, indent = pending.pop()
        yield lead + node.label
        for position, child in enumerate(reversed(node.children)):
            pending.append(
                (child, indent + ("├─ " if position else "└─ "), indent + ("│  " if position else "   "))
            )


def mermaid_text(text: str) -> str:
    """A quoted label in which nothing is markup."""
    return '"' + "".join(c if c.isalnum() or c in " .,:-/" else f"#{ord(c)};" for c in text) + '"'


def mermaid(plan: Plan) -> Iterator[str]:
    """Each workflow is drawn once, and a dotted line leads from each call to it."""
    yield "flowchart TD"
    names = {path: f"w{position}" for position, path in enumerate(plan.workflows)}
    calls: list[str] = []
    for path, name in names.items():
        workflow = plan.workflows[path]
        ids: dict[str, str] = {}

        def draw(
            steps: Sequence[Step], pad: str, *, in_order: bool, name: str = name, ids: Any = ids
        ) -> Iterator[str]:
            for step in steps:
                node = ids[step.id] = f"{name}s{len(ids)}"
                label = mermaid_text(f"{step.id}: {step_text(step._replace(depends_on=()))}")
                if isinstance(step.body, Branch | Parallel):
                    yield f"{pad}subgraph {node} [{label}]"
                    if isinstance(step.body, Parallel):
                        yield from draw(step.body.steps, pad + "  ", in_order=False)
                    for side, inner in _sides(step):
                        yield f"{pad}  subgraph {node}{side} [{side}]"
                        yield from draw(inner, pad + "    ", in_order=True)
                        yield f"{pad}  end"
                    yield f"{pad}end"
                else:
                    yield f"{pad}{node}[{label}]"
                if isinstance(step.body, CallWorkflow):
                    calls.append(f"  {node} -.-> {names[step.body.path]}")
            for position, step in enumerate(steps):
                before = [steps[position - 1].id] * bool(position) if in_order else step.depends_on
                yield from (f"{pad}{ids[parent]} --> {ids[step.id]}" for parent in before)

        yield f"  subgraph {name} [{mermaid_text(workflow.id)}]"
        yield from draw(workflow.steps, "    ", in_order=True)
        if workflow.final_steps:
            yield f"    subgraph {name}finally [finally]"
            yield from draw(workflow.final_steps, "      ", in_order=True)
            yield "    end"
            yield from (f"    {ids[last.id]} --> {name}finally" for last in workflow.steps[-1:])
        yield "  end"
    yield from calls


def _sides(step: Step) -> list[tuple[str, Sequence[Step]]]:
    sides = (("then", step.body.then), ("else", step.body.otherwise)) if isinstance(step.body, Branch) else ()
    return [(side, steps) for side, steps in sides if steps]
