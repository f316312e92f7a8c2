"""What `fst run --dry-run` prints."""

from __future__ import annotations

from fishtools_sdk.words import say, term, tr

from ..records.text import scope_word, source_word
from ..runs.dry_run import DryRun
from ..values import as_text
from .streams import Stream


def show_plan(out: Stream, plan: DryRun, as_json: bool) -> int:
    if as_json:
        out.json(plan)
        return 0
    out.line("\n".join(map(say, plan["plan"])))
    verdicts = {
        str(word): word for word in (term("cache", "reuse"), term("cache", "run"), term("cache", "unknown"))
    }
    sections = (
        ((tr("Input"), tr("Value")), [(name, as_text(value)) for name, value in plan["inputs"].items()]),
        (
            (tr("Plugin"), tr("Version"), tr("Source")),
            [(one["id"], one["version"], source_word(one["source"])) for one in plan["plugins"]],
        ),
        (
            (tr("Service"), tr("Plugin"), tr("Scope")),
            [(one["name"], one["plugin"], scope_word(one["scope"])) for one in plan["services"]],
        ),
        (
            (tr("Step"), tr("Cache"), tr("Why")),
            [(step["callPath"], verdicts[step["verdict"]], step["why"]) for step in plan["cache"]],
        ),
    )
    for headings, rows in sections:
        if rows:
            out.line()
            out.table(headings, rows)
    return 0
