"""Short ways to drive the connection plugins through the `fst` fixture and the command line."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

FST = Path(sys.executable).with_name("fst")


def workflow(fst, *steps, name="job", **keys):
    """Write a workflow whose steps get ids by position, and return its id."""
    numbered = [{"id": f"s{index}", **step} for index, step in enumerate(steps)]
    fst.write(
        f"workflows/{name}.json", json.dumps({"schemaVersion": 1, "id": name, "steps": numbered, **keys})
    )
    return name


def output(result):
    assert result.status == "succeeded", result.error
    return result.output


def failure(result):
    assert result.status == "failed", result
    return result.error["message"]


def recorded(run_dir):
    """All the text of a run's record."""
    return "".join(path.read_text("utf-8") for path in Path(run_dir).iterdir() if path.is_file())


async def until(condition, seconds=20):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.02)


def interfere(fst, name, ready, act):
    """Start a workflow, call `act(run)` once `ready()` holds, and return the result, which must be prompt."""

    async def drive(app):
        run = await app.start(name)
        await until(lambda: ready() or run.done)
        act(run)
        return await asyncio.wait_for(run.wait(), 20)

    return fst.wait(drive)


def command(fst, *arguments):
    """Run the real command line in the fixture's project."""
    fst.close()
    return subprocess.run([FST, *arguments], cwd=fst.root, capture_output=True, text=True, timeout=60)
