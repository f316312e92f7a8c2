"""The steps that `--from` names."""

from __future__ import annotations

from collections.abc import Iterable

from ...errors import Refused, suggest, uncoded
from ..language.plan import Plan
from .recorded import holders


class Starts:
    """Takes ids or call paths, and notes which of them a walk over the steps has come to."""

    def __init__(self, names: Iterable[str], plan: Plan, recorded: Iterable[str]) -> None:
        known = dict.fromkeys((*(step.id for step in plan.workflow.steps), *recorded))
        self._unreached = {_call_path(name, known): name for name in names}
        self._paths = set(self._unreached)
        self._under: dict[str, list[str]] = {}
        for start in self._unreached:
            for holder in holders(start):
                self._under.setdefault(holder, []).append(start)
        # Those that no other one makes needless, in the order of the steps.
        self.needed: list[str] = []

    def __contains__(self, path: str) -> bool:
        return path in self._paths

    def under(self, path: str) -> list[str]:
        """The starts at or inside a call."""
        return self._under.get(path, [])

    def reach(self, starts: Iterable[str], *, needed: bool) -> None:
        for start in starts:
            if self._unreached.pop(start, None) is not None and needed:
                self.needed.append(start)

    def refuse_unreached(self) -> None:
        if names := self._unreached.values():
            raise Refused(
                *(f'--from names "{name}", which is not among the steps that would run' for name in names)
            )


def _call_path(name: str, known: dict[str, None]) -> str:
    matching = [name] if name in known else [path for path in known if path.endswith(f"/{name}")]
    if len(matching) > 1:
        hint = f"Give one or more of: {', '.join(matching[:8])}"
        raise Refused(uncoded(f'--from "{name}" could be several steps', hint=hint))
    if not matching and next(holders(name)) not in known:
        raise Refused(
            uncoded(f'--from names "{name}", which is not a step of this run', hint=suggest(name, known))
        )
    return matching[0] if matching else name
