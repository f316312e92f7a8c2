"""Getting a shell script to a server, whatever its login shell is."""

import functools
import shlex
from pathlib import Path

# The login shell, which may be csh or fish, sees only this. The script comes on standard input, which also
# keeps the values of variables out of the server's process list.
READ_AND_RUN = 'IFS= read -r fst_line && eval "$fst_line"'
# english
LOADER = f"exec sh -c '{READ_AND_RUN}'"
# This takes a script as it is, and starts no other program to read it. It may read past the script's end, so it is
# of no use where input follows.
# english
PLAIN_LOADER = "exec sh -s"
# The script must be one line, so it takes its newlines from the end of IFS.
_NEWLINE = """'"${IFS#??}"'"""


@functools.cache
def script_named(name: str) -> str:
    lines = Path(__file__).with_name(name).read_text("ascii").splitlines()
    return "\n".join(line for line in map(str.strip, lines) if line and not line.startswith("#"))


def as_one_line(script: str) -> bytes:
    """What to send to the loader."""
    return ("eval " + shlex.quote(script).replace("\n", _NEWLINE) + "\n").encode("utf-8", "surrogateescape")


def as_last_line(script: str) -> bytes:
    """A script for the loader, if no input follows. A shell reads a byte at a time, which is slow."""
    # With the braces, a line that was cut short does not run.
    return b'eval "$(head -n 1)"\n{ ' + as_one_line(script).removesuffix(b"\n") + b"; }\n"
