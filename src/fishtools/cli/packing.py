"""`fst pack`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from fishtools_sdk.files import size_text
from fishtools_sdk.words import phrase, say, tr

from .context import Invocation, complete_plugin, complete_workflow, json_option, pass_invocation
from .streams import err, out

if TYPE_CHECKING:
    from ..pack.contents import PackPreview
    from ..pack.progress import PackStage
    from ..runs.packing import Packed


@click.command()
@click.argument("workflows", metavar="WORKFLOW...", nargs=-1, required=True, shell_complete=complete_workflow)
@click.option(
    "--target",
    metavar="TARGET",
    help="linux-x64-glibc, linux-arm64-glibc or win32-x64. By default, this machine's.",
)
@click.option("--out", metavar="DIR", default="dist", show_default=True, help="Where to write the archive.")
@click.option("--name", metavar="NAME", help="The bundle's name. By default, its first workflow's id.")
@click.option(
    "--with",
    "extra",
    metavar="PLUGIN",
    multiple=True,
    shell_complete=complete_plugin,
    help="Also pack a plugin that no step calls. Repeat it for more.",
)
@click.option("--no-web", is_flag=True, help="Leave out the web page.")
@click.option("--read-only", is_flag=True, help="A smaller bundle that lists and runs, and refuses edits.")
@click.option("--environments", metavar="FILE", help="The source to use for each environment.")
@click.option(
    "--runtime", metavar="PATH", help="An earlier bundle to take Python and libraries from, with no network."
)
@click.option("--find-links", metavar="DIR", multiple=True, help="A folder of wheels that no index has.")
@click.option("--dry-run", is_flag=True, help="Show what would be packed, and write nothing.")
@json_option
@pass_invocation
def pack(invocation: Invocation, /, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Pack workflows into a bundle that needs no Python and no network."""
    request = {key: options[key] for key in ("target", "out", "name", "environments", "runtime")} | {
        "workflows": list(options["workflows"]),
        "with": list(options["extra"]),
        "findLinks": list(options["find_links"]),
        "web": not options["no_web"],
        "readOnly": options["read_only"],
    }

    def show_progress(progress: PackStage) -> None:
        err.line(
            err.styled(f"[{progress['done'] + 1}/{progress['total']}] {say(progress['message'])}", dim=True)
        )

    if dry_run:
        preview = invocation.use(lambda app: app.packer.preview(request, on_progress=show_progress))
        return out.json(preview) if as_json else _show_preview(preview)
    packed = invocation.use(lambda app: app.packer.pack(request, on_progress=show_progress))
    return out.json(packed) if as_json else _show_packed(packed)


def _show_packed(packed: Packed) -> None:
    _show_needs(packed)
    tested = (
        tr("smoke-tested") if packed["smokeTested"] else tr("not smoke-tested: it cannot run on this machine")
    )
    out.line(
        tr(
            "Wrote {file} ({size}, {tested})",
            file=packed["archive"],
            size=_size(packed["archiveSize"]),
            tested=tested,
        )
    )


def _size(count: int | None) -> str:
    return tr("unknown") if count is None else size_text(count)


def _show_preview(preview: PackPreview) -> None:
    from ..pack.parts import kind_of_part

    kind = tr("read-only") if preview["readOnly"] else tr("the whole tool")
    name, target, whole = preview["name"], preview["target"], _size(preview["size"])
    out.line(
        tr("{name} for {target}: {kind}, {size} unpacked", name=name, target=target, kind=kind, size=whole)
        + "\n"
    )
    sections: dict[tuple[str, ...], Sequence[tuple[object, ...]]] = {
        (tr("Workflow"), tr("File"), ""): [
            (entry["id"], entry["file"], tr("entry") * entry["entry"]) for entry in preview["workflows"]
        ]
        + [("", file, "") for file in preview["files"]],
        (tr("Plugin"), tr("Version"), tr("Needed by")): [
            (plugin["id"], plugin["version"], plugin["reason"]) for plugin in preview["plugins"]
        ],
        (tr("Environment"), tr("Source"), tr("Allowed")): [
            (entry["key"], entry["source"], ", ".join(entry["allowed"])) for entry in preview["environments"]
        ],
        (tr("Part"), tr("Kind"), tr("Version"), tr("Size")): [
            (part["name"], kind_of_part(part["kind"]), part["version"], _size(part["size"]))
            for part in preview["parts"]
        ],
    }
    for headings, rows in sections.items():
        if rows:
            out.table(headings, rows)
            out.line()
    _show_needs(preview)


def _show_needs(answer: PackPreview) -> None:
    out.line(phrase("The target must provide:"))
    for need in answer["needs"]:
        out.line(f"  {say(need['message'])}")
    for notice in answer["notices"]:
        out.line(phrase("Notice: {notice}", notice=notice))
