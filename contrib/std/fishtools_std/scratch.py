"""A private folder that does not outlive its use."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def private_folder() -> Iterator[Path]:
    with ExitStack() as stack:
        folder = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="fishtools-", ignore_cleanup_errors=True)
        )
        if sys.platform != "win32":
            # Its input ends only if this process is killed, and then it cleans up in our place.
            janitor = subprocess.Popen(
                ["/bin/sh", "-c", 'read -r _; rm -rf -- "$1"', "fst-janitor", folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            stack.enter_context(janitor)
            stack.callback(janitor.kill)
        yield Path(folder)
