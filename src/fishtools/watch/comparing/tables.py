"""A diff as tables of bounded size. The console and the web page only draw these."""

from __future__ import annotations

import json
import re
from collections import Counter
from typing import Any, TypedDict

from fishtools_sdk.words import listed, say, say_all, term, tr

from ...records.run_summary import RunSummary
from ...records.text import duration, harmless, one_line, status_word
from .changes import Difference, change_at, only_in
from .diff import Diff, StepDiff, StepSide

_MOST_ROWS = 200
_MOST_STEPS = 40
# Of the changes along one list, so many are shown from each end.
_ENDS = 5
_MOST_LINES = 5
_LONGEST_CELL = 60


class Section(TypedDict):
    title: str
    # Each has a name, the value before, the value after, and the change.
    rows: list[list[str]]
    note: str


class DiffView(TypedDict):
    before: RunSummary
    after: RunSummary
    sections: list[Section]


def presented(diff: Diff) -> DiffView:
    secrets = listed(map(one_line, diff["secretInputs"]))
    values = [
        change | {"path": f"{step['name']}: {change['path']}"}
        for step in diff["steps"]
        for change in step["changes"]
    ]
    is_of_machine = diff["environment"] and not diff["steps"]
    sections = []
    if not is_of_machine:
        sections += [
            _section(
                tr("Inputs"),
                diff["inputs"],
                tr("Secrets are not compared: {names}.", names=secrets) if secrets else "",
            ),
            _section(tr("Outputs"), diff["outputs"]),
        ]
    for report in diff["environment"]:
        step = f" ({one_line(report['step'])})" if len(diff["environment"]) > 1 else ""
        sections.append(_section(tr("Environment") + step, report["changes"]))
    if not is_of_machine:
        sections.append(_steps(diff))
    sections += [
        _section(title, found)
        for title, found in ((tr("In the steps"), values), (say(term("heading", "Run")), diff["run"]))
        if found
    ]
    return {"before": diff["before"], "after": diff["after"], "sections": sections}


def _section(title: str, changes: list[Difference], note: str = "") -> Section:
    # A long series must not crowd out the score that follows it.
    lists = [re.sub(r"\[\d+\]", "[]", change["path"]) for change in changes]
    lengths, seen = Counter(lists), Counter[str]()
    shown: list[Difference] = []
    for name, change in zip(lists, changes, strict=True):
        seen[name] += 1
        if len(shown) < _MOST_ROWS and not _ENDS < seen[name] <= lengths[name] - _ENDS:
            shown.append(change)
    rest = _left_out(len(changes) - len(shown)) if changes else tr("No difference.")
    rows = [row for change in shown for row in _rows(change)]
    return {"title": title, "rows": rows, "note": f"{rest} {note}".strip()}


def _left_out(count: int) -> str:
    return tr('And {count:,} more, which "fst diff --json" has.', count=count) if count else ""


def _rows(change: Difference) -> list[list[str]]:
    name, old, new = (
        one_line(change["path"], 100),
        say_all(change.get("before")),
        say_all(change.get("after")),
    )
    if isinstance(old, str) and isinstance(new, str):
        if "\n" in old.rstrip("\n") or "\n" in new.rstrip("\n"):
            return _line_rows(name, old.split("\n"), new.split("\n"))
        return [[name, *_texts(old, new), ""]]
    if "before" not in change:
        return [[name, tr("(none)"), _cell(new), say(term("change", "added"))]]
    if "after" not in change:
        return [[name, _cell(old), tr("(none)"), say(term("change", "removed"))]]
    # Quotes tell the text "1" from the number.
    cells = (one_line(json.dumps(value, ensure_ascii=False), _LONGEST_CELL) for value in (old, new))
    return [[name, *cells, _amount(change)]]


def _cell(value: Any) -> str:
    is_plain = isinstance(value, str) and value.strip()
    text = value.strip().replace("\n", " ") if is_plain else json.dumps(value, ensure_ascii=False)
    return one_line(text, _LONGEST_CELL)


def _texts(old: str, new: str) -> list[str]:
    """Two lines, cut so that their first difference shows."""
    if harmless(old).split() == harmless(new).split():
        old, new = json.dumps(old, ensure_ascii=False), json.dumps(new, ensure_ascii=False)
    unequal = (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1])
    start = next(unequal, min(len(old), len(new))) - _LONGEST_CELL // 3
    if start > 0 and max(len(old), len(new)) > _LONGEST_CELL:
        old, new = f"…{old[start:]}", f"…{new[start:]}"
    return [_cell(old), _cell(new)]


def _line_rows(name: str, old: list[str], new: list[str]) -> list[list[str]]:
    gone, come = dict(only_in(old, new)), dict(only_in(new, old))
    places = sorted(gone.keys() | come.keys())
    if not places:
        return [[name, "", "", tr("lines reordered")]]
    rows = []
    # A program's last lines have its result.
    for at in places[-_MOST_LINES:]:
        change = Difference(path=tr("{name}, line {line}", name=name, line=at + 1))
        if at in gone:
            change["before"] = gone[at]
        if at in come:
            change["after"] = come[at]
        rows += _rows(change)
    earlier = len(places) - len(rows)
    return [[name, "", "", tr("{count:,} earlier lines differ", count=earlier)]] * bool(earlier) + rows


def _amount(change: Difference) -> str:
    if "change" not in change:
        return ""
    step = change["change"]
    return (f"{step:+,}" if type(step) is int else f"{step:+.6g}") + _percent(change)


def _percent(change: Difference) -> str:
    if (percent := change.get("percent")) is None:
        return ""
    return f" ({percent:+,.1f}%)" if 0.1 <= abs(percent) < 1e6 else f" ({percent:+.1g}%)"


def _steps(diff: Diff) -> Section:
    steps = diff["steps"]
    notable = sorted(
        steps, key=lambda step: (not _status_differs(step), -abs(_time_change(step).get("change", 0)))
    )
    chosen = {step["name"] for step in notable[:_MOST_STEPS]}
    before, after = (
        StepSide(callPath="", status=run["status"], durationMs=run["durationMs"], ran=True)
        for run in (diff["before"], diff["after"])
    )
    whole = StepDiff(name=tr("Whole run"), before=before, after=after, changes=[])
    rows = [_step_row(step) for step in (whole, *(step for step in steps if step["name"] in chosen))]
    return {"title": tr("Steps"), "rows": rows, "note": _left_out(len(steps) - len(chosen))}


def _status_differs(step: StepDiff) -> bool:
    return not (step["before"] and step["after"]) or step["before"]["status"] != step["after"]["status"]


def _time_change(step: StepDiff) -> Difference:
    old, new = (
        side["durationMs"] if side and side["ran"] else None for side in (step["before"], step["after"])
    )
    return change_at("", old, new)


def _step_row(step: StepDiff) -> list[str]:
    def cell(side: StepSide | None) -> str:
        if side is None:
            return say(term("status", "not run"))
        took = (
            duration(side["durationMs"])
            if side["ran"]
            else ""
            if side["status"] == "skipped"
            else tr("reused")
        )
        status = status_word(side["status"])
        return tr("{status}, {took}", status=status, took=took) if took else say(status)

    time = _time_change(step)
    moved = time.get("change", 0)
    amount = f"{'+' if moved > 0 else '-'}{duration(abs(moved))}{_percent(time)}" if abs(moved) >= 1 else ""
    differs = tr("other status") if _status_differs(step) else amount
    return [one_line(step["name"], 100), cell(step["before"]), cell(step["after"]), differs]
