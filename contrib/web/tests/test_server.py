import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import psutil
import pytest
from tests.support.cli import fst_process, start_fst, wait_until

from fishtools_sdk import Refusal

GREETER = """
    from collections.abc import AsyncIterator
    from typing import Annotated
    from fishtools_sdk import Inject, Plugin

    plugin = Plugin("greeter", version="VERSION")

    @plugin.provides("greeter.voice")
    async def voice() -> AsyncIterator[str]:
        yield "VERSION"

    @plugin.action
    async def greet(voice: Annotated[str, Inject("greeter.voice")]) -> dict:
        return {"voice": voice}
"""


def frames(response):
    """Each server-sent event, as a mapping of its fields."""
    fields = {}
    for line in response.iter_lines():
        if line and not line.startswith(":"):
            name, _, value = line.partition(": ")
            fields[name] = json.loads(value) if name != "event" else value
        elif fields:
            yield fields
            fields = {}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_stream_goes_on_from_the_last_id_without_loss_or_repeat(web):
    web.workflow("slow", web.halves(2000))
    run_id, seen = web.start("slow"), []
    with web.api.stream("GET", f"runs/{run_id}/events") as response:
        for frame in frames(response):
            seen.append(frame)
            if frame["data"]["type"] == "log":
                break
    web.go()
    with web.api.stream(
        "GET", f"runs/{run_id}/events", headers={"Last-Event-ID": str(seen[-1]["id"])}
    ) as response:
        *rest, end = frames(response)
    assert (end["event"], end["data"]["status"]) == ("end", "succeeded")
    recorded = map(json.loads, Path(end["data"]["runDir"], "events.jsonl").read_bytes().splitlines())
    assert seen + rest == [{"id": event["seq"], "data": event} for event in recorded]


def test_reader_that_leaves_holds_no_file_and_does_not_stop_the_run(web):
    def readers():
        return sum(file.path == events for file in psutil.Process().open_files()) - 1

    web.workflow("slow", web.halves(2))
    run_id = web.start("slow")
    events = str(Path(web.ask("GET", f"runs/{run_id}")["runDir"], "events.jsonl"))
    with web.api.stream("GET", f"runs/{run_id}/progress") as response:
        stream = frames(response)
        next(frame for frame in stream if frame["event"] == "progress")
        assert readers() == 1
    wait_until(lambda: readers() == 0)
    web.go()
    assert web.finish(run_id)["status"] == "succeeded"


def test_closing_the_application_frees_the_port_with_a_stalled_stream_open(web, caplog):
    noisy = {"argv": [sys.executable, "-c", "print('x' * 30_000_000)"]}
    web.workflow("noisy", {"id": "shout", "action": "std:exec", "with": noisy})
    with web.api.stream("GET", f"runs/{web.run('noisy')}/events") as stalled:
        web.portal.call(web.app.close)
        assert not is_listening(web.port)
        with pytest.raises(httpx.TransportError):
            stalled.read()
    assert web.portal.call(web.command.wait).status == "succeeded"
    assert caplog.text == ""


def test_swap_waits_for_the_run_in_flight_and_answers_whole(web):
    for version in ("1.0", "2.0"):
        web.write(f"plugins/{version}/greeter.py", GREETER.replace("VERSION", version))
    web.ask("POST", "plugins", {"source": "plugins/1.0/greeter.py"})
    voice = {"voice": {"$ref": "steps.greet.output.voice"}}
    web.workflow("greet", web.halves(2), {"id": "greet", "action": "greeter:greet"}, outputs=voice)
    old, swap = web.start("greet"), {"source": "plugins/2.0/greeter.py"}
    refused = web.api.post("plugins", json=swap)
    assert (refused.status_code, old in refused.text) == (422, True)
    with ThreadPoolExecutor() as pool:
        swapping = pool.submit(web.ask, "POST", "plugins", swap | {"maintenance": True})
        wait_until(lambda: web.ask("GET", "project")["maintenance"]["on"])
        turned_down = web.api.post("runs", json={"workflow": "greet"})
        web.go()
        assert swapping.result()["version"] == "2.0"
    assert "maintenance" in turned_down.text.lower()
    outputs = [web.ask("GET", f"runs/{run_id}/values")["output"] for run_id in (old, web.run("greet"))]
    assert outputs == [{"voice": "1.0"}, {"voice": "2.0"}]


@pytest.mark.skipif(os.name == "nt" or not shutil.which("curl"), reason="needs curl and sh")
def test_script_of_the_manual_starts_and_follows_a_run(web):
    manual = (Path(__file__).parents[3] / "docs" / "web-api.md").read_text("utf-8")
    script = re.sub(r"(?m)^(URL|TOKEN)=.*", "", re.search(r"```sh\n(.*?)```", manual, re.DOTALL)[1])
    inputs = {"type": "object", "properties": {"folder": {"type": "string"}}}
    step = {"id": "keep", "action": "std:set", "with": {"value": {"$ref": "inputs.folder"}}}
    web.workflow("inventory", step, inputs=inputs)
    environment = {"PATH": os.environ["PATH"], "URL": web.base[:-1], "TOKEN": web.token}
    done = subprocess.run(["sh", "-ec", script], env=environment, capture_output=True, text=True, check=True)
    assert '"type":"step.succeeded"' in done.stdout
    assert "event: end" in done.stdout
    assert '"status": "succeeded"' in done.stdout


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_fst_web_listens_on_loopback_logs_no_token_and_ends_on_a_signal(tmp_path):
    with start_fst("web", "--port", "0", cwd=tmp_path) as server:
        try:
            port, token = re.search(r"http://127.0.0.1:(\d+)/#token=(\S+)", server.stdout.readline()).groups()
            listening = [
                c.laddr for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"
            ]
            assert listening == [("127.0.0.1", int(port))]
            started = httpx.post(
                f"http://127.0.0.1:{port}/api/runs",
                json={"action": "std:sleep", "inputs": {"seconds": 600}},
                headers={"Authorization": f"Bearer {token}"},
                trust_env=False,
            )
            second = fst_process("web", "--port", port, cwd=tmp_path)
        finally:
            server.send_signal(signal.SIGTERM)
        rest, errors = server.communicate()
    assert (second.returncode, "it is in use" in second.stderr) == (2, True)
    assert (server.returncode, errors, is_listening(int(port))) == (0, "", False)
    result = tmp_path / ".fishtools" / "runs" / started.json()["runId"] / "result.json"
    assert json.loads(result.read_bytes())["status"] == "cancelled"
    assert token not in rest
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and token.encode() in path.read_bytes()
    ]


def test_second_server_takes_a_free_port_and_ends_alone(web, monkeypatch):
    monkeypatch.setattr("fishtools_web.server.DEFAULT_PORT", web.port)
    second = web.portal.call(partial(web.app.start_command, "web", ui=web))
    port = int(re.search(r":(\d+)/", wait_until(lambda: web.shown[1:])[0])[1])
    assert port != web.port
    assert is_listening(port)
    web.portal.call(second.cancel)
    web.portal.call(second.wait)
    assert (is_listening(port), web.ask("GET", "project")["name"]) == (False, "project")


def test_empty_host_is_refused_rather_than_meaning_every_address(web):
    command = web.portal.call(partial(web.app.start_command, "web", {"host": ""}, ui=web))
    with pytest.raises(Refusal, match="--host is empty"):
        web.portal.call(command.wait)


def test_importing_the_plugin_loads_no_server_library():
    code = "import sys, fishtools_web; print(*{'starlette', 'uvicorn', 'anyio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
