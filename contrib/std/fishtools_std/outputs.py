"""The outputs that actions share with the modules that do their work."""

from typing import Annotated, TypedDict

from fishtools_sdk import Schema


class Written(TypedDict):
    """A file that was written.

    Attributes:
        path: Its absolute path.
        bytes: Its size.
    """

    path: Annotated[str, Schema(format="path")]
    bytes: int


class Copied(TypedDict):
    """What was written.

    Attributes:
        path: Its absolute path.
        files: How many regular files it holds.
        bytes: Its size.
    """

    path: Annotated[str, Schema(format="path")]
    files: int
    bytes: int


class FileDigest(TypedDict):
    path: str
    digest: str
    size: int


class Link(TypedDict):
    path: str
    target: str


class Digests(TypedDict):
    """The checksums of a file or a folder.

    Attributes:
        digest: The file's, in hexadecimal. For a folder, that of `text`.
        files: Each file, sorted by its path below the folder.
        text: The same as sha256sum and its kin print it.
        links: Each link in the folder, and where it leads. One to a file is also in `files`.
        empty_folders: The folders that hold nothing.
    """

    digest: str
    files: list[FileDigest]
    text: Annotated[str, Schema({"x-display": "text"})]
    links: list[Link]
    empty_folders: list[str]
