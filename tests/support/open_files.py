"""A plugin that writes, and leaves the rest to the end of its process."""

import json
import zlib

LEAVES_FILES_OPEN = """
import asyncio
import atexit
import ctypes
import gzip
import json
import multiprocessing
import os
import pathlib
import threading
import time
import anyio.to_thread
from fishtools_sdk import Plugin, Secret

plugin = Plugin("audit")

class Journal:
    def __init__(self, path):
        self.file, self.itself = open(path, "w"), self

    def __del__(self):
        self.file.write(json.dumps("noted"))
        self.file.close()

def write_late(path):
    time.sleep(1.5)
    path.write_text('"noted"')

@plugin.action
async def write(folder: str) -> None:
    global closed, log, zipped
    with gzip.open(f"{folder}/closed", "wt") as closed:
        pass
    zipped = gzip.open(f"{folder}/zipped", "wb")
    zipped.write(b"noted")
    log = open(f"{folder}/global", "w")
    log.write('"noted"')

@plugin.action
async def note(folder: str) -> None:
    global journal, last
    await write(folder)
    journal = Journal(f"{folder}/finalizer")
    last = open(f"{folder}/atexit", "w")
    await anyio.to_thread.run_sync(time.sleep, 0)
    atexit.register(lambda: last.write('"noted"'))
    threading.Thread(target=write_late, args=[pathlib.Path(folder, "thread")]).start()

@plugin.action
async def block(folder: str) -> None:
    await write(folder)
    pathlib.Path(folder, "blocking").touch()
    time.sleep(600)

@plugin.action
async def never_end(folder: str) -> None:
    def write_and_wait():
        threading.main_thread().join()
        asyncio.run(block(folder))

    threading.Thread(target=write_and_wait, name="endless", daemon=False).start()

@plugin.action
async def block_at_exit(folder: str) -> None:
    atexit.register(lambda: asyncio.run(block(folder)))

def lock_twice(folder):
    lock, mutex = ctypes.CDLL(None).pthread_mutex_lock, ctypes.create_string_buffer(128)
    lock(mutex)
    pathlib.Path(folder, "blocking").touch()
    lock(mutex)

@plugin.action
async def block_in_c(folder: str) -> None:
    await write(folder)
    lock_twice(folder)

def end_forks():
    forks = [multiprocessing.get_context("fork").Process(target=time.sleep, args=[60]) for _ in range(20)]
    for fork in forks:
        fork.start()
        fork.terminate()
    for fork in forks:
        fork.join(5)
        fork.kill()
    return [fork.exitcode for fork in forks]

@plugin.action
async def fork(folder: str) -> dict[str, list[int | None]]:
    global log
    log = open(f"{folder}/global", "w")
    log.write("once")
    atexit.register(end_forks)
    return {"codes": end_forks()}

def shout(number):
    print("x" * (number % 2), end="", flush=True)

@plugin.action
def keep_pool() -> None:
    global pool
    pool = multiprocessing.get_context("fork").Pool(2)
    pool.map_async(shout, range(4000)).get(30)

@plugin.action
async def tell_late(token: Secret) -> None:
    global teller
    text = str.__str__(token)
    atexit.register(print, "print", text)
    atexit.register(os.write, 2, f"write {text}\\n".encode())
    teller = type("Teller", (), {"__del__": lambda self: print("finalizer", text)})()

@plugin.action
async def join_all_at_exit() -> None:
    def join_all():
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join()

    atexit.register(join_all)

@plugin.action
async def block_in_c_at_exit(folder: str) -> None:
    atexit.register(lambda: asyncio.run(block_in_c(folder)))
"""


def are_flushed(folder):
    """Whether what `audit:write` has written is in its files."""
    zipped = zlib.decompressobj(wbits=31).decompress((folder / "zipped").read_bytes())
    return (zipped, (folder / "global").read_text()) == (b"noted", '"noted"')


def lost_in(folder):
    """Which of the things that `audit:note` leaves behind were not written."""
    names = ("global", "finalizer", "atexit", "thread")
    written = [name for name in names if (folder / name).exists() and (folder / name).read_text()]
    return [
        name for name in names if name not in written or json.loads((folder / name).read_text()) != "noted"
    ]
