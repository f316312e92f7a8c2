from typing import TypedDict


class Copied(TypedDict):
    """What was copied.

    Attributes:
        path: The absolute path of the copy.
        files: How many files it has.
        bytes: Their total size.
    """

    path: str
    files: int
    bytes: int
