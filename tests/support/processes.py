"""Finding a test's own processes, on a machine where other copies of the suite may be running."""

import os
from pathlib import Path

import psutil


def processes_in(folder):
    """The processes that work in a folder, or below it, other than this one."""
    return [
        process
        for process in psutil.process_iter(["cwd"])
        if process.pid != os.getpid() and Path(process.info["cwd"] or "/").is_relative_to(folder)
    ]
