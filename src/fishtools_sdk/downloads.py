"""Files that arrive in parts, and take their place only when whole."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from ._errors import ActionError
from .files import drafting, flush


@asynccontextmanager
async def staged(path: Path, mode: int = 0o666, *, private: bool = False) -> AsyncIterator[Path]:
    """`files.drafting` for an async action: finished off the loop, with errors that name the file."""
    try:
        with ExitStack() as stack:
            draft = stack.enter_context(drafting(path, mode, private=private))
            yield draft
            await asyncio.to_thread(flush, draft)
            # Writing to a pipe waits for its reader.
            await asyncio.to_thread(stack.pop_all().close)
    except OSError as error:
        raise ActionError(f"Cannot write {path}: {error.strerror or error}", {"path": str(path)}) from None
