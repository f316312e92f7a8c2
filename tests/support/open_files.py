"""A plugin that writes, and leaves the rest to the end of its process."""

import json

LEAVES_FILES_OPEN = """
import atexit
import json
import pathlib
import threading
import time
from fishtools_sdk import Plugin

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
    global log
    log = open(f"{folder}/global", "w")
    log.write('"noted"')

@plugin.action
async def note(folder: str) -> None:
    global journal, last
    await write(folder)
    journal = Journal(f"{folder}/finalizer")
    last = open(f"{folder}/atexit", "w")
    atexit.register(lambda: last.write('"noted"'))
    threading.Thread(target=write_late, args=[pathlib.Path(folder, "thread")]).start()

@plugin.action
async def block(folder: str) -> None:
    await write(folder)
    pathlib.Path(folder, "blocking").touch()
    time.sleep(600)

@plugin.action
async def never_end(folder: str) -> None:
    await write(folder)
    threading.Thread(target=threading.Event().wait, name="endless").start()
"""


def lost_in(folder):
    """Which of the things that `audit:note` leaves behind were not written."""
    names = ("global", "finalizer", "atexit", "thread")
    written = [name for name in names if (folder / name).exists() and (folder / name).read_text()]
    return [
        name for name in names if name not in written or json.loads((folder / name).read_text()) != "noted"
    ]
