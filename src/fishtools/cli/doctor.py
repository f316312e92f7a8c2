"""`fst doctor`."""

from __future__ import annotations

import click

from ..app.application import App
from .context import config_option, json_option
from .streams import out


@click.command()
@config_option
@json_option
def doctor(config: str | None, as_json: bool) -> int:
    """Check the tool, the lock and the installed files."""
    from ..app.doctor import examine

    checks = examine(lambda: App(config=config).runtime.read_plugins())
    if as_json:
        out.json(checks)
    for check in () if as_json else checks:
        out.write(out.styled("ok      ", fg="green") if check["ok"] else out.styled("problem ", fg="red"))
        out.line("\n".join([check["check"], *check["problems"]]).replace("\n", "\n          "))
    return 0 if all(check["ok"] for check in checks) else 1
