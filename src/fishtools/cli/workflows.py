"""`fst workflow ...`."""

from __future__ import annotations

import click

from ..app import scaffolding
from ..app.application import App
from ..errors import Refused
from ..files import shown
from ..schema.shape import Shape
from ..workflow import outline
from ..workflow.plan import as_source
from .context import complete_workflow, config_option, json_option
from .fields import show_fields
from .streams import out


@click.group()
def workflow() -> None:
    """List, show, check and draw workflows."""


@workflow.command("list")
@json_option
def list_workflows(as_json: bool) -> None:
    """List the project's workflows."""
    entries = App().workflows()
    if as_json:
        return out.json(entries)
    rows = [(entry["id"], entry["title"], entry["file"]) for entry in entries]
    out.table(
        ("Workflow", "Title", "File"), rows, 'No workflows yet. Try "fst init" or "fst workflow new ID".'
    )


@workflow.command()
@click.argument("name", metavar="WORKFLOW", shell_complete=complete_workflow)
@json_option
def show(name: str, as_json: bool) -> None:
    """Show what a workflow takes, does and gives."""
    plan, plugins, services = App().check(name, config=False)
    checked, steps = plan.workflow, list(outline.tree_lines(outline.tree(plan)))
    if as_json:
        about = {key: getattr(checked, key) for key in ("id", "title", "description", "file", "inputs")}
        return out.json(
            about
            | {"outputs": as_source(checked.outputs), "plan": steps, "plugins": plugins, "services": services}
        )
    out.line("\n".join(steps))
    out.line("\n" + "\n".join(filter(None, (checked.description.strip(), f"File: {checked.file}"))))
    show_fields("Input", Shape(checked.inputs))
    outputs = checked.outputs if isinstance(checked.outputs, dict) else {"(all)": checked.outputs}
    if outputs:
        out.line()
        out.table(("Output", "From"), [(key, outline.template_text(value)) for key, value in outputs.items()])


@workflow.command()
@click.argument("names", metavar="[WORKFLOW]...", nargs=-1, shell_complete=complete_workflow)
@config_option
@json_option
def check(names: tuple[str, ...], config: str | None, as_json: bool) -> None:
    """Check workflows without running them. By default, all."""
    checked = App(config=config).check_all(names)
    if as_json:
        return out.json({"status": "valid", "problems": [], "workflows": checked})
    out.line(f"No problems in {', '.join(checked)}." if checked else "There are no workflows to check.")


@workflow.command()
@click.argument("name", metavar="WORKFLOW", shell_complete=complete_workflow)
@click.option("--format", "style", type=click.Choice(["tree", "mermaid"]), default="tree", show_default=True)
@click.option("--mermaid", "style", flag_value="mermaid", help="Short for --format mermaid.")
def graph(name: str, style: str) -> None:
    """Draw a workflow's steps."""
    plan = App().check(name, config=False).plan
    out.line(
        "\n".join(outline.mermaid(plan) if style == "mermaid" else outline.tree_lines(outline.tree(plan)))
    )


@workflow.command()
@click.argument("id")
def new(id: str) -> None:
    """Write a new workflow to start from."""
    app = App()
    out.line(f"Wrote {shown(scaffolding.new_workflow(app.project, id), app.start_dir)}")


@workflow.command()
@click.option("--json", "as_json", is_flag=True, help="Print the schema instead of writing it.")
def schema(as_json: bool) -> None:
    """Write the JSON Schema that lets an editor complete and check workflows."""
    app = App()
    catalog = app.runtime.read_plugins().catalog
    if as_json:
        return out.json(scaffolding.editor_schema(catalog))
    try:
        out.line(f"Wrote {shown(scaffolding.write_editor_schema(catalog), app.start_dir)}")
    except OSError as error:
        raise Refused(f"Cannot write in {app.root}: {error.strerror}") from None
