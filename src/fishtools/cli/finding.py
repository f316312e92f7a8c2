"""`fst find`."""

from __future__ import annotations

import click

from ..app.application import App
from .context import json_option
from .streams import err, out


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("-n", "--limit", type=click.IntRange(min=1), default=8, show_default=True, help="Most entries.")
@click.option(
    "--kind",
    "kinds",
    type=click.Choice(["workflow", "template", "action"]),
    multiple=True,
    help="Only entries of this kind.",
)
@json_option
def find(words: tuple[str, ...], limit: int, kinds: tuple[str, ...], as_json: bool) -> None:
    """Suggest workflows, templates and actions for a job. Nothing is run."""
    found = App().gallery.find(" ".join(words), limit=limit, kinds=kinds)
    if as_json:
        return out.json(found)
    if not found:
        return err.line('Nothing matches. "fst workflow templates" lists every template.')
    rows = [(entry["kind"], entry["name"], entry["title"] + needs_note(entry["missing"])) for entry in found]
    out.table(("Kind", "Name", "Title"), rows)
    out.line(f"\nTo use the first: {found[0]['command']}")


def needs_note(missing: list[str]) -> str:
    return f" (needs {', '.join(missing)})" if missing else ""
