"""A download, which continues where it was cut but never joins two versions of a file."""

import asyncio
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from pathlib import Path, PureWindowsPath
from typing import Self
from urllib.parse import unquote

import attrs
import httpx

from fishtools_sdk import ActionError
from fishtools_sdk.downloads import staged
from fishtools_sdk.files import names_folder
from fishtools_sdk.words import phrase

from .client import shown
from .outputs import Downloaded
from .parts import Part
from .responses import BROKEN, date_in, label, require_success

Send = Callable[..., AbstractAsyncContextManager[httpx.Response]]

_MAX_STARTS = 3
# The end of a part is fetched again and compared, in case the server's word for the version is wrong.
_OVERLAP_BYTES = 1024
_CONTENT_RANGE = re.compile(r"bytes ([0-9]{1,19})-[0-9]+/([0-9]{1,19})", re.I)


@attrs.frozen
class _Version:
    """What a server says of the file that it sends. `certain` if any change to the file would show here."""

    url: str
    validator: str | None
    size: int | None
    certain: bool

    @classmethod
    def of(cls, response: httpx.Response) -> Self:
        headers = response.headers
        modified, now = date_in(response, "last-modified"), date_in(response, "date")
        # A file may change again within the second of its date, and nginx makes its ETag from that date.
        settled = modified < now if modified and now else "etag" in headers
        validator = headers.get("etag") or headers.get("last-modified")
        length = None if "transfer-encoding" in headers else headers.get("content-length")
        certain = settled and validator is not None and validator.isascii() and not validator.startswith("W/")
        return cls(shown(response.url), validator, int(length) if length else None, certain)


async def _require_file(response: httpx.Response, path: Path, range_is_wanted: bool) -> None:
    await require_success(response)
    # These statuses are no failures, but neither are they the file. A 202 says that it is still being made.
    if response.status_code in (202, 204, 205) or (response.status_code == 206 and not range_is_wanted):
        raise ActionError(
            phrase(
                "{response} answered {status_code} {reason_phrase} instead of the file, so {path} was not"
                " written",
                response=label(response),
                status_code=response.status_code,
                reason_phrase=response.reason_phrase,
                path=path,
            ),
            {"status": response.status_code},
        )


class _Transfer:
    """Fills a part from one answer after another."""

    def __init__(
        self, part: Part, path: Path, sha256: str | None, source: str, first: httpx.Response
    ) -> None:
        self._part = part
        self._path = path
        self._sha256 = sha256 and sha256.lower()
        self._own_range = "range" in first.request.headers
        self._version = _Version.of(first)
        # Without a digest, only the query may tell two files apart. With one, a signed URL may be renewed.
        self._source = self._sha256 or source
        self._starts = 0

    @property
    def name(self) -> str:
        return repr((self._source, self._version.url, self._version.validator, self._version.size))

    @property
    def can_continue(self) -> bool:
        provable = self._version.certain or self._sha256
        return bool(self._part.size and provable and not self._own_range)

    @property
    def _overlap(self) -> int:
        return min(_OVERLAP_BYTES, (self._part.size + 1) // 2)

    def next_headers(self) -> dict[str, str]:
        if not self.can_continue:
            return {}
        condition = {"if-range": str(self._version.validator)} if self._version.certain else {}
        return {"range": f"bytes={self._part.size - self._overlap}-", **condition}

    async def take(self, response: httpx.Response) -> bool:
        """Whether the file is whole after this answer. If not, another request is worth making."""
        if self.can_continue and response.status_code in (206, 412, 416):
            return await self._take_rest(response)
        await _require_file(response, self._path, self._own_range)
        return await self._take_whole(response)

    async def _take_whole(self, response: httpx.Response) -> bool:
        self._part.clear()
        self._version = _Version.of(response)
        self._starts += 1
        try:
            # Raw, since some servers label a .tar.gz as gzip-encoded, and it must stay a .tar.gz.
            await self._part.extend(response.aiter_raw())
        except BROKEN:
            if not self._part.size or self._starts >= _MAX_STARTS:
                raise
            return False
        if not self._has_right_digest():
            digest = self._part.digest.hexdigest()
            self._part.clear()
            raise ActionError(
                phrase(
                    "The answer to {response} has the SHA-256 {digest}, not {sha256}, so {path} was not written",
                    response=label(response),
                    digest=digest,
                    sha256=self._sha256,
                    path=self._path,
                )
            )
        return True

    async def _take_rest(self, response: httpx.Response) -> bool:
        part, had = self._part, self._part.size
        size = self._size_if_continued_by(response)
        try:
            joined = size is not None and await part.extend(response.aiter_raw(), part.tail(self._overlap))
        except BROKEN:
            if part.size == had:
                raise
            return False
        if joined and part.size == size and self._has_right_digest():
            return True
        # A server may send less than the rest. Anything else means that the part is of no use.
        if not (joined and size and had < part.size < size):
            part.clear()
        return False

    def _size_if_continued_by(self, response: httpx.Response) -> int | None:
        """The whole file's size, if this is the range that was asked for. A server may ignore If-Range."""
        match = _CONTENT_RANGE.fullmatch(response.headers.get("content-range", ""))
        if response.status_code != 206 or not match or int(match[1]) != self._part.size - self._overlap:
            return None
        mine, theirs = self._version, _Version.of(response)
        same = self._sha256 or (mine.url, mine.validator) == (theirs.url, theirs.validator)
        return int(match[2]) if same and mine.size in (None, int(match[2])) else None

    def _has_right_digest(self) -> bool:
        return self._sha256 in (None, self._part.digest.hexdigest())


def file_for(destination: str, url: str) -> Path:
    """In a folder, the name comes from the URL that was asked for, so that no server chooses it."""
    if not names_folder(destination):
        return Path(destination)
    name = unquote(re.sub(r"^[^/?#]*//[^/?#]*|[?#].*", "", url.strip()).rpartition("/")[2])
    if name in ("", ".", "..") or "\0" in name or PureWindowsPath(name).name != name:
        raise ActionError(
            phrase(
                '{destination} is a folder, and "url" ends in no file name. Give one in "path".',
                destination=destination,
            )
        )
    return Path(destination, name)


async def fetch(
    send: Send, source: str, headers: Mapping[str, str], path: Path, sha256: str | None
) -> Downloaded:
    """`source` stands for what `send` asks for, so that a part is taken up only by the same download."""
    headers = {"accept-encoding": "identity", **headers}
    async with AsyncExitStack() as draft:
        transfer = None
        try:
            async with send(headers=headers) as first:
                await _require_file(first, path, "range" in first.request.headers)
                part = Part(await draft.enter_async_context(staged(path)), path)
                transfer = _Transfer(part, path, sha256, source, first)
                await part.take_up(transfer.name)
                whole = not transfer.can_continue and await transfer.take(first)
            while not whole:
                async with send(headers=headers | transfer.next_headers()) as response:
                    whole = await transfer.take(response)
        except (ActionError, asyncio.CancelledError) as error:
            kept = transfer and transfer.can_continue and part.keep(transfer.name)
            if not kept or isinstance(error, asyncio.CancelledError):
                raise
            message = phrase(
                "{message}. The next try continues from the {size:,} bytes kept in {kept}",
                message=error.message,
                size=part.size,
                kept=kept,
            )
            raise ActionError(message, error.details, retry_after=error.retry_after) from None
    return {"path": str(path), "bytes": part.size, "sha256": part.digest.hexdigest()}
