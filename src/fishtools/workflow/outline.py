"""A plan's structure: the actions that it uses, as a tree, and as a Mermaid chart."""

from __future__ import annotations

from collections.abc import Iterator

from attrs import Factory, evolve, frozen

from fishtools_sdk.words import clauses, joined, phrase

from ..values import with_readable_scripts
from .language.kinds.action import CallAction
from .language.kinds.workflow import CallWorkflow
from .language.options.run_on import RunOn
from .language.options.when import When
from .language.plan import Plan, Step, StepList, Workflow
from .language.templates import short_text, template_text


@frozen
class Tree:
    label: str
    children: list[Tree] = Factory(list)


def action_uses(plan: Plan) -> Iterator[tuple[str, str, bool]]:
    """Each call's path and action, and whether it may never run."""
    return (use[:3] for use in placed_action_uses(plan))


def placed_action_uses(plan: Plan) -> Iterator[tuple[str, str, bool, Step | None]]:
    """Each use, with the step whose `runOn` it is under. A sub-workflow is entered once per kind of use."""
    entered = set()
    steps = plan.workflow.own_steps
    pending: list[tuple[Step, str, bool, Step | None]] = [(step, "", False, None) for step in reversed(steps)]
    while pending:
        step, prefix, conditional, site = pending.pop()
        path, conditional = prefix + step.id, conditional or When.of(step) is not None
        pending += [(companion, f"{path}/", True, site) for companion in step.companions()]
        inner, site = step.children(), step if RunOn.of(step) else site
        if isinstance(step.body, CallAction):
            yield path, step.body.action, conditional, site
        elif (
            isinstance(step.body, CallWorkflow)
            and (use := (step.body.path, conditional, id(site))) not in entered
        ):
            entered.add(use)
            inner = list(plan.workflows[step.body.path].own_steps)
        conditional = conditional or any(steps.side for steps in step.body.lists())
        pending += [(child, f"{path}/", conditional, site) for child in reversed(inner)]


def step_text(step: Step) -> str:
    """What a step does, and how."""
    return clauses([step.body.text(), *step.notes()])


def _lists_of(workflow: Workflow) -> list[StepList]:
    return [StepList(workflow.steps), StepList(workflow.final_steps, "finally")]


def _companion_lists(step: Step) -> list[StepList]:
    """Each is shown by its steps, unless it is handed to another machine as a whole."""
    return [
        StepList(tuple(inner.children()) if not inner.options else (inner,), option.key)
        for option in step.options
        for steps in option.lists()
        for inner in steps.steps
    ]


def tree(plan: Plan, *, with_inputs: bool = False) -> Tree:
    """A sub-workflow's steps are shown at its first call."""
    root = Tree(plan.workflow.id + (f"  {plan.workflow.title}" if plan.workflow.title else ""))
    root.children.extend(Tree(hold.text()) for hold in plan.workflow.holds)
    if with_inputs:
        root.children.extend(
            Tree(f"vars.{name}  {short_text(var)}") for name, var in plan.workflow.vars.items()
        )
    shown = set()
    pending: list[tuple[Step | StepList, Tree]] = [
        (steps, root) for steps in reversed(_lists_of(plan.workflow))
    ]
    while pending:
        subject, parent = pending.pop()
        if isinstance(subject, StepList):
            if subject.side and subject.steps:
                parent.children.append(parent := Tree(subject.side))
            pending += [(step, parent) for step in reversed(subject.steps)]
            continue
        body, label, lists = (
            subject.body,
            joined("  ", (subject.id, step_text(subject))),
            list(subject.body.lists()),
        )
        if with_inputs and body.is_call and body.template():
            inputs = short_text(with_readable_scripts(body.template(), template_text))
            label = phrase("{step}; with {inputs}", step=label, inputs=inputs)
        if isinstance(body, CallWorkflow):
            label = clauses([label, *(hold.text() for hold in plan.workflows[body.path].holds)])
            label = phrase("{name} (shown above)", name=label) if body.path in shown else label
            lists = [] if body.path in shown else _lists_of(plan.workflows[body.path])
            shown.add(body.path)
        lists += _companion_lists(subject)
        parent.children.append(node := Tree(label))
        pending += [(steps, node) for steps in reversed(lists)]
    return root


def tree_lines(root: Tree) -> Iterator[str]:
    pending = [(root, "", "")]
    while pending:
        node, lead, indent = pending.pop()
        yield joined("", (lead, node.label))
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

    def draw(inner: StepList, name: str, pad: str, ids: dict[str, str]) -> Iterator[str]:
        for step in inner.steps:
            node = ids[step.id] = f"{name}s{len(ids)}"
            label = mermaid_text(f"{step.id}: {step_text(evolve(step, depends_on=()))}")
            if lists := step.body.lists():
                yield f"{pad}subgraph {node} [{label}]"
                yield from (line for steps in lists for line in draw_side(steps, node, name, pad + "  ", ids))
                yield f"{pad}end"
            else:
                yield f"{pad}{node}[{label}]"
            for steps in _companion_lists(step):
                yield from draw_side(steps, node, name, pad, ids)
                yield f"{pad}{node} -.-> {node}{steps.side}"
            if isinstance(step.body, CallWorkflow):
                calls.append(f"  {node} -.-> {names[step.body.path]}")
        for position, step in enumerate(inner.steps):
            before = [inner.steps[position - 1].id] * bool(position) if inner.in_order else step.depends_on
            yield from (f"{pad}{ids[parent]} --> {ids[step.id]}" for parent in before)

    def draw_side(inner: StepList, node: str, name: str, pad: str, ids: dict[str, str]) -> Iterator[str]:
        if not inner.side:
            yield from draw(inner, name, pad, ids)
        elif inner.steps:
            yield f"{pad}subgraph {node}{inner.side} [{inner.side}]"
            yield from draw(inner, name, pad + "  ", ids)
            yield f"{pad}end"

    for path, name in names.items():
        workflow = plan.workflows[path]
        ids: dict[str, str] = {}
        yield f"  subgraph {name} [{mermaid_text(workflow.id)}]"
        yield from (
            line for inner in _lists_of(workflow) for line in draw_side(inner, name, name, "    ", ids)
        )
        if workflow.final_steps:
            yield from (f"    {ids[last.id]} --> {name}finally" for last in workflow.steps[-1:])
        yield "  end"
    yield from calls
