"""Files that arrive in parts, and take their place only when whole."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from ._errors import ActionError
from .files import draft_name as draft_name
from .files import drafting, flush


@asynccontextmanager
async def staged(path: Path, mode: int = 0o666) -> AsyncIterator[Path]:
    """`files.drafting` for an async action: flushed off the loop, with errors that name the file."""
    try:
        if path.exists() and not path.is_file():
            raise ActionError(f"Cannot write {path}: it is not a regular file", {"path": str(path)})
        with drafting(path, mode) as draft:
            yield draft
            await asyncio.to_thread(flush, draft)
    except OSError as error:
        raise ActionError(f"Cannot write {path}: {error.strerror or error}", {"path": str(path)}) from None
