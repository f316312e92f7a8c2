"""The hash of a step's definition, by which `resume` tells that the step has changed."""

from __future__ import annotations

import json

from ...cache import digest
from .kinds.action import CallAction
from .kinds.workflow import CallWorkflow
from .options.allow_failure import AllowFailure
from .options.foreach import Foreach
from .options.run_on import RunOn
from .options.when import When
from .plan import Step, vars_behind
from .templates import Template, as_source


def hash_of(step: Step, vars: dict[str, Template]) -> str:
    """Stored records hold these hashes, so the layout below must never change. Newer options only add to it."""
    body, rest = step.body, {type(option): option for option in step.options}
    when, items, placement = (
        rest.pop(option).template() if option in rest else None for option in (When, Foreach, RunOn)
    )
    target = (
        body.action
        if isinstance(body, CallAction)
        else body.as_written
        if isinstance(body, CallWorkflow)
        else type(body).__name__
    )
    chooser = (items, placement) if placement else items
    parts = [when] if body.template() is None and chooser is None else [when, chooser, body.template()]
    definition = [target, as_source(parts), bool(rest.pop(AllowFailure, None))]
    for option in rest.values():
        if option.decides_result:
            definition.append(
                option.key if option.template() is None else [option.key, as_source(option.template())]
            )
    if vars and (read := vars_behind(step.templates(), vars)):
        definition.append(as_source(read))
    return digest(json.dumps(definition, sort_keys=True))[:16]
