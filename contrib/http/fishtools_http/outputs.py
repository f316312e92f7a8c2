"""What the actions give."""

from typing import Annotated, Any, TypedDict

from fishtools_sdk import Schema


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
