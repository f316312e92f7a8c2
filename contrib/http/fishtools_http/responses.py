"""A response as an action's output, or as a file."""

from __future__ import annotations

import hashlib
import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from fishtools_sdk import ActionError, Schema, Secret
from fishtools_sdk.downloads import staged
from fishtools_sdk.records import MAX_OUTPUT_BYTES

if TYPE_CHECKING:
    import httpx

_EXCERPT_BYTES = 2000


class Response(TypedDict):
    """What the server answered.

    Attributes:
        status: The status code.
        headers: The headers, with lower-case names.
        body: The body: a JSON value if it is JSON, else text.
    """

    status: int
    headers: dict[str, str]
    body: Any


class Downloaded(TypedDict):
    """A file that was downloaded.

    Attributes:
        path: Its absolute path.
        bytes: Its size.
        sha256: Its SHA-256, in hexadecimal.
    """

    path: Annotated[str, Schema(format="path")]
    bytes: int
    sha256: str


def _label(response: httpx.Response) -> str:
    from .client import shown

    return f"{response.request.method} {shown(response.url)}"


async def _read_up_to(response: httpx.Response, limit: int) -> bytes:
    """The body, or a little more than `limit` of it."""
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > limit:
            break
    return bytes(body)


def _decode(response: httpx.Response, body: bytes) -> str:
    return body.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")


async def require_success(response: httpx.Response) -> None:
    if not response.is_success:
        body = _decode(response, await _read_up_to(response, _EXCERPT_BYTES))
        if len(body) > _EXCERPT_BYTES:
            # Cut between words: half of an echoed secret would not be masked.
            body = body[:_EXCERPT_BYTES].rpartition(" ")[0] + " ..."
        raise ActionError(
            f"{_label(response)} answered {response.status_code} {response.reason_phrase}",
            {"status": response.status_code, "body": body},
        )


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError(f"{literal} is not a number that JSON can hold")
    return number


async def read_response(response: httpx.Response, parse: str) -> Response:
    data = await _read_up_to(response, MAX_OUTPUT_BYTES)
    if len(data) > MAX_OUTPUT_BYTES:
        raise ActionError(
            f"The answer to {_label(response)} is over the 16 MiB limit of a call's output; use http:download"
        )
    body: Any = _decode(response, data)
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if parse == "json" or (parse == "auto" and data and media_type.endswith(("/json", "+json"))):
        try:
            body = json.loads(body, parse_constant=_finite, parse_float=_finite)
        except (ValueError, RecursionError) as error:
            # A failure that the caller asked to see is more use as text than as another error.
            if response.is_success:
                raise ActionError(
                    f'The answer to {_label(response)} is not valid JSON: {error}. "parse: text" reads it.'
                ) from None
    headers = dict(response.headers)
    if "set-cookie" in headers:
        headers["set-cookie"] = Secret(headers["set-cookie"])
    return {"status": response.status_code, "headers": headers, "body": body}


async def save_response(response: httpx.Response, path: Path, sha256: str | None) -> Downloaded:
    # These are no failures, but neither are they the file. A 202 says that it is still being made.
    if response.status_code in (202, 204, 205) or (
        response.status_code == 206 and "range" not in response.request.headers
    ):
        raise ActionError(
            f"{_label(response)} answered {response.status_code} {response.reason_phrase} instead of the "
            f"file, so {path} was not written",
            {"status": response.status_code},
        )
    digest, size = hashlib.sha256(), 0
    async with staged(path) as draft:
        with draft.open("wb") as file:
            # Raw, since some servers label a .tar.gz as gzip-encoded, and it must stay a .tar.gz.
            async for chunk in response.aiter_raw():
                digest.update(chunk)
                size += file.write(chunk)
        if sha256 and digest.hexdigest() != sha256.lower():
            raise ActionError(
                f"The answer to {_label(response)} has the SHA-256 {digest.hexdigest()}, not {sha256}, "
                f"so {path} was not written"
            )
    return {"path": str(path), "bytes": size, "sha256": digest.hexdigest()}
