from pathlib import Path
from typing import Annotated

import attrs

from fishtools_sdk import Schema


@attrs.frozen
class Connection:
    """One SQLite database.

    Attributes:
        path: The database file. It is created on first use.
        read_only: Refuse writes, and never create the file.
        foreign_keys: Enforce foreign keys, which SQLite does only when asked.
        timeout: The seconds to wait for another run's or program's lock.
    """

    path: Path
    read_only: bool = False
    foreign_keys: bool = False
    timeout: Annotated[float, Schema(minimum=0)] = 60


@attrs.frozen
class Settings:
    """The databases that steps can name.

    Attributes:
        path: The file of the connection "default", unless `connections` defines that name.
        connections: Databases by name.
    """

    path: Path = Path("data.db")
    connections: dict[str, Connection] = attrs.Factory(dict)
