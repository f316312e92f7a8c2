"""Files that arrive in parts, and take their place only when whole."""

import asyncio
import os
import stat
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from ._errors import ActionError


def draft_name() -> str:
    return f".fst-{os.urandom(6).hex()}.part"


@asynccontextmanager
async def staged(path: Path, mode: int = 0o666) -> AsyncIterator[Path]:
    """An empty draft beside `path` that replaces it if the block ends well. Missing folders are made.

    A file that is replaced keeps its permissions, and a link to it stays. A new one gets `mode`.
    """
    target = Path(os.path.realpath(path))
    draft = target.parent / draft_name()
    try:
        old = target.stat() if target.exists() else None
        if old and not stat.S_ISREG(old.st_mode):
            raise ActionError(f"Cannot write {path}: it is not a regular file", {"path": str(path)})
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(mode, exist_ok=False)
        # Creating it with `mode` has applied the umask, which cannot be read without changing it.
        final_mode = stat.S_IMODE((old or draft.stat()).st_mode)
        draft.chmod(0o600)
        yield draft
        await asyncio.to_thread(_flush, draft)
        if old and hasattr(os, "chown"):
            with suppress(OSError):
                os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
        draft.chmod(final_mode)
        draft.replace(target)
    except OSError as error:
        raise ActionError(f"Cannot write {path}: {error.strerror or error}", {"path": str(path)}) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())
