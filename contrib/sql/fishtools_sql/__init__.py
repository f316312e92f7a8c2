"""SQLite: statements and queries over shared connections, and a transaction that spans a run."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated, Any, cast

from fishtools_sdk import Inject, LiteralOnly, Plugin, Scope, Step, __version__
from fishtools_sdk.records import Changes, Records
from fishtools_sdk.statements import Params, Request
from fishtools_sdk.transactions import COMMIT_TIMEOUT, SqlService, Transaction, run_transaction

from .databases import Databases
from .dialect import DIALECT
from .settings import Settings

plugin = Plugin("sql", version=__version__, description="Run SQL on SQLite databases.", config=Settings)

Shared = Annotated[SqlService, Inject("sql.connections")]
Joined = Annotated[Transaction | None, Inject("sql.transaction", when="transaction")]


@plugin.provides("sql.connections")
async def connections(config: Settings, scope: Scope) -> AsyncIterator[SqlService]:
    """The named SQLite databases, each opened on first use."""
    async with aclosing(Databases(config, scope)) as databases:
        yield databases


@plugin.provides("sql.transaction", scope="run", dispose_timeout=COMMIT_TIMEOUT)
async def transaction(databases: Shared, scope: Scope) -> AsyncIterator[Transaction]:
    """The run's transaction: committed if the run succeeds or stops, else rolled back."""
    async with run_transaction(databases, scope) as begun:
        yield begun


@plugin.action(
    borrows=True, examples=[{"sql": "INSERT INTO notes VALUES (:text)", "params": {"text": "hello"}}]
)
async def execute(
    sql: Annotated[str, LiteralOnly],
    databases: Shared,
    joined: Joined,
    step: Step,
    params: Params | None = None,
    rows: list[Any] | None = None,
    connection: str = "default",
    transaction: bool = False,
) -> Changes:
    """Run SQL statements on SQLite.

    All of the call takes effect, or none of it.

    Args:
        sql: One or more statements. Values go in through ? or :name.
        params: A list for ?, or a mapping for :name. Beside `rows`, the values that every row shares.
        rows: Run the statement once for each of these lists or mappings.
        connection: A name from the config, "default" (data.db in the project) or "memory".
        transaction: Join the run's transaction.
    """
    request = Request(sql, DIALECT, params, rows, step=step)
    return cast(Changes, await (joined or databases).run(connection, step.run_id, request))


@plugin.action(examples=[{"sql": "SELECT text FROM notes LIMIT ?", "params": [10]}])
async def query(
    sql: Annotated[str, LiteralOnly],
    databases: Shared,
    joined: Joined,
    step: Step,
    params: Params | None = None,
    connection: str = "default",
    transaction: bool = False,
) -> Records:
    """Read rows from SQLite.

    Args:
        sql: A statement that gives rows. Values go in through ? or :name.
        params: A list for ?, or a mapping for :name.
        connection: A name from the config, "default" (data.db in the project) or "memory".
        transaction: Join the run's transaction, and see its writes.
    """
    request = Request(sql, DIALECT, params, fetch=True, step=step)
    return cast(Records, await (joined or databases).run(connection, step.run_id, request))
