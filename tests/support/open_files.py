"""A plugin that writes, and leaves the flushing to the end of its process."""

LEAVES_FILES_OPEN = """
import atexit
import pathlib
from fishtools_sdk import Plugin

plugin = Plugin("audit")
log = None

class Journal:
    def __init__(self, path):
        self.file, self.itself = open(path, "w"), self

    def __del__(self):
        self.file.close()

@plugin.action
async def note(folder: str) -> None:
    global log, journal
    log, journal = open(f"{folder}/global", "w"), Journal(f"{folder}/member")
    log.write("noted")
    journal.file.write("noted")
    atexit.register(pathlib.Path(folder, "atexit").write_text, "noted")
"""
