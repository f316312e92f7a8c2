"""What other processes may ask of this one's runs, over its control channel."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ..errors import refusal
from ..runtime.runtime import Runtime
from .run import Run

if TYPE_CHECKING:
    from ..runtime.requests import ChannelRequest


def obey(runtime: Runtime, order: Mapping[str, Any]) -> None:
    """Stop a run, or answer one of its questions."""
    if (run := cast("Run | None", runtime.runs.get(order["run"]))) is None:
        raise refusal("run.ended", "The run {id} has ended already", id=order["run"])
    if order["kind"] == "stop":
        return run.stop(order["user"], force=order["force"])
    from .questions import Reply

    run.questions.answer(order["question"], Reply(order["values"], order["user"], Path(order["folder"])))


async def serve(runtime: Runtime, request: ChannelRequest) -> None:
    obey(runtime, request.message)
    await request.send({})
