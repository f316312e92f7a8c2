"""The one HTTP server of a project's webhooks."""

from __future__ import annotations

import asyncio
import json
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import attrs
import uvicorn
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from fishtools_sdk import Application, Refusal
from fishtools_sdk.listening import ACCEPTED_AT_ONCE, Gate, trust
from fishtools_sdk.words import clauses, phrase, rewritten, without_full_stop

from . import clock, senders
from .chains import Flights, is_own_connection
from .deliveries import Deliveries, Delivery
from .firing import Firing
from .settings import PLUGIN
from .ticks import Tick

BODY_SECONDS = 30
DISCARD_SECONDS = 1

_STATUSES = {"started": 202, "queued": 202, "skipped": 409, "missed": 503, "refused": 500}


def listen(host: str, port: int) -> socket.socket:
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


class Server(uvicorn.Server):
    def __init__(self, hooks: Hooks) -> None:
        options: dict[str, Any] = {"lifespan": "off", "ws": "none", "log_config": None, "access_log": False}
        gate = Gate(hooks)
        super().__init__(
            uvicorn.Config(
                gate,
                http=gate.guard(H11Protocol),
                backlog=ACCEPTED_AT_ONCE,
                interface="asgi3",
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=1,
                **options,
            )
        )
        self._stopped = asyncio.Event()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the host's."""
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(socket.SOMAXCONN)

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second."""
        await self._stopped.wait()

    def stop(self) -> None:
        self._stopped.set()


class _Upload:
    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._ended = False
        self.begun = False

    async def receive(self) -> Message:
        self.begun = True
        message = await self._receive()
        self._ended = not message.get("more_body")
        return message

    async def discard(self) -> None:
        """A sender that is cut off in mid-body sees a broken pipe, and never the answer."""
        with suppress(TimeoutError):
            async with asyncio.timeout(DISCARD_SECONDS):
                while not self._ended:
                    await self.receive()


class Hooks:
    def __init__(
        self, firings: Mapping[str, Firing], app: Application, flights: Flights, max_body: int
    ) -> None:
        self._firings = firings
        self._app = app
        self._flights = flights
        self._max_body = max_body
        self._deliveries = Deliveries(app.facilities(PLUGIN).state_folder())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        upload = _Upload(receive)
        request = Request(scope, upload.receive)
        try:
            response = await self._answer(request)
        except HTTPException as error:
            if upload.begun or "expect" not in request.headers:
                await upload.discard()
            response = JSONResponse({"error": _encodable(error.detail)}, error.status_code, error.headers)
        except ClientDisconnect:
            return
        await response(scope, receive, send)

    async def _answer(self, request: Request) -> JSONResponse:
        firing = self._firing_for(request)
        body = await self._proven_body(request, firing)
        payload, event = _parsed(senders.json_in(body)), senders.event_of(request.headers)
        if event == "ping":
            # english
            return JSONResponse({"status": "ignored", "reason": "it is a ping"})
        id = senders.delivery_id(request.headers, body)
        delivery = self._deliveries.named(firing.trigger.name, id) if id else None
        if _is_repeated(delivery, firing):
            return JSONResponse({"status": "duplicate"})
        tick = Tick(clock.now(), await self._depth(request), delivery=delivery)
        await firing.check_again()
        try:
            inputs = await asyncio.to_thread(self._inputs, firing, tick, payload, event)
        except ValueError as fault:
            # Such a sender cannot mend its payload, and nobody reads its answers, so the project must hear.
            if event or firing.trigger.payload.picks:
                firing.refuse(tick, _encodable(str(fault)))
            # english
            raise HTTPException(422, str(fault)) from None
        if inputs is None:
            # english
            return JSONResponse({"status": "ignored", "reason": '"when" is false'})
        await asyncio.to_thread(self._deliveries.prune)
        # Again, with no wait between this and the offer, for two copies that came at once.
        if _is_repeated(delivery, firing):
            return JSONResponse({"status": "duplicate"})
        verdict = await firing.offer(attrs.evolve(tick, body=inputs))
        status = _STATUSES[verdict["event"]]
        if status != 202:
            # english
            raise HTTPException(status, f"Not run: {verdict['reason']}")
        return JSONResponse({"status": verdict["event"], "runId": verdict.get("runId")}, status)

    def _firing_for(self, request: Request) -> Firing:
        path = request.scope["path"].rstrip("/")
        firing = self._firings.get(path.removeprefix("/hooks/"))
        if firing is None:
            # english
            raise HTTPException(404, "There is no such webhook. Its path is /hooks/NAME")
        if request.method != "POST":
            # english
            raise HTTPException(405, "A webhook takes only POST", {"Allow": "POST"})
        return firing

    async def _proven_body(self, request: Request, firing: Firing) -> bytes:
        assert firing.trigger.entry.webhook
        secret = firing.trigger.entry.webhook.secret
        if not senders.is_signed(request.headers):
            senders.check_token(request.headers, secret)
            trust(request.scope)
            return await self._body(request)
        body = await self._body(request)
        senders.check_signature(request.headers, secret, body)
        trust(request.scope)
        return body

    async def _body(self, request: Request) -> bytes:
        # english
        too_large = HTTPException(413, f"The body is over the limit of {self._max_body} bytes (max_body)")
        if int(request.headers.get("content-length", 0)) > self._max_body:
            raise too_large
        body = bytearray()
        try:
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > self._max_body:
                        raise too_large
        except TimeoutError:
            # english
            raise HTTPException(408, f"The body did not arrive within {BODY_SECONDS} s") from None
        return bytes(body)

    async def _depth(self, request: Request) -> int:
        deepest, client = self._flights.depth_at(time.time()), request.client
        if deepest and client and await asyncio.to_thread(is_own_connection, (client.host, client.port)):
            return deepest + 1
        return 1

    def _inputs(self, firing: Firing, tick: Tick, body: dict[str, Any], event: str) -> dict[str, Any] | None:
        """What a request gives the workflow, or None if it is to be ignored. Raises ValueError. Blocks."""
        trigger = firing.trigger
        if (inputs := trigger.payload.inputs(body, event)) is None:
            return None
        for name, value in inputs.items():
            if name in trigger.inputs or name in trigger.entry.inputs_from.keys() - trigger.payload.picks:
                raise ValueError(
                    phrase('The input "{name}" is set by the trigger, so the body cannot give it', name=name)
                )
            if (text := json.dumps([name, value], ensure_ascii=False)) != _encodable(text):
                raise ValueError(
                    phrase('The input "{name}" holds half of a surrogate pair, which is no text', name=name)
                )
        if trigger.problems:
            # Starting the run will record them.
            return inputs
        try:
            self._app.dry_run(trigger.workflow, firing.inputs(attrs.evolve(tick, body=inputs)), cache=False)
        except Refusal as refusal:
            # A fault in a file is not the sender's. Starting the run will record it.
            if messages := _of_inputs(refusal.for_workbench().as_json()["problems"]):
                raise ValueError(
                    phrase(
                        "The body does not fit {workflow_id}: {messages}",
                        workflow_id=trigger.workflow_id,
                        messages=messages,
                    )
                ) from None
        return inputs


def _is_repeated(delivery: Delivery | None, firing: Firing) -> bool:
    if delivery is None:
        return False
    starting = (launch.delivery for launch in firing.memory.launches.values() if not launch.status)
    queued = (tick.delivery for tick in firing.queue)
    return delivery.has_run or delivery in queued or delivery.path.name in starting


def _of_inputs(problems: list[dict[str, Any]]) -> str:
    own = [problem for problem in problems[:20] if problem["code"].startswith("input.")]
    return clauses(without_full_stop(problem["message"]) for problem in own)


def _encodable(text: str) -> str:
    """JSON allows text that UTF-8 does not."""
    return rewritten(text, lambda part: part.encode("utf-8", "backslashreplace").decode())


def _parsed(body: bytes) -> dict[str, Any]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for name, value in pairs:
            if name in fields:
                # english
                raise ValueError(f'the key "{name}" is there twice')
            fields[name] = value
        return fields

    try:
        value = json.loads(body, object_pairs_hook=unique) if body.strip() else {}
    except ValueError as error:
        # english
        raise HTTPException(400, f"The body is not valid JSON: {error}") from None
    except RecursionError:
        # english
        raise HTTPException(400, "The body is nested too deeply") from None
    if not isinstance(value, dict):
        # english
        raise HTTPException(400, "The body must be a JSON object, with the workflow's inputs")
    return value
