"""Forks a worker for each line on stdin, and kills it at the moment named there. Forking spares the start-up."""

import asyncio
import itertools
import os
import signal
import sys
import time

from fishtools import open_project


async def running(app, turn):
    await app.run("job")


async def saving(app, turn):
    draft = app.editor.open("edited")["draft"]
    app.editor.apply(
        draft, {"op": "set", "step": "a", "path": ["with", "value"], "text": f"turn {os.getpid()} {turn}"}
    )
    await app.editor.save(draft)


async def installing(app, turn):
    async with app.maintenance():
        await app.add_plugin(f"v{turn % 2}.py")
        await app.configure_plugin("store", {"token": f"secret {turn}", "size": turn})


async def pruning(app, turn):
    await app.call("std:set", {"value": turn})


async def work(job, turns, begun=lambda: None):
    async with open_project() as app:
        begun()
        for turn in turns:
            await job(app, turn)


JOBS = {job.__name__: job for job in (running, saving, installing, pruning)}

if __name__ == "__main__":
    # Once for real, so that everything is imported. In a process of its own, a watcher would outlive the workers.
    for job in (saving, installing, pruning):
        asyncio.run(work(job, range(2)))
    import fishtools.process.service  # noqa: F401

    for line in sys.stdin:
        name, delay = line.split()
        reading, writing = os.pipe()
        if not (worker := os.fork()):
            try:
                asyncio.run(work(JOBS[name], itertools.count(), lambda pipe=writing: os.write(pipe, b".")))
            finally:
                os._exit(1)
        os.close(writing)
        os.read(reading, 1)
        os.close(reading)
        time.sleep(float(delay))
        os.kill(worker, signal.SIGKILL)
        print(os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]), flush=True)
