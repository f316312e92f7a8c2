"""PostgreSQL: statements and queries over a pool, and a transaction that spans a run."""

from collections.abc import AsyncIterator
from contextlib import closing
from typing import Annotated, Any, cast

from fishtools_sdk import Inject, LiteralOnly, Plugin, Scope, Step, __version__
from fishtools_sdk.records import Changes, Records
from fishtools_sdk.statements import Params, Request
from fishtools_sdk.transactions import COMMIT_TIMEOUT, SqlService, Transaction, run_transaction

from .dialect import DIALECT
from .inserting import insertion
from .settings import Settings

plugin = Plugin(
    "postgres", version=__version__, description="Run SQL on PostgreSQL servers.", config=Settings
)

Shared = Annotated[SqlService, Inject("postgres.pool")]
Joined = Annotated[Transaction | None, Inject("postgres.transaction", when="transaction")]


@plugin.provides("postgres.pool")
async def pool(config: Settings, scope: Scope) -> AsyncIterator[SqlService]:
    """A pool for each named database. Connections open on first use."""
    from .pools import Pools

    with closing(Pools(config, scope)) as pools:
        yield pools


@plugin.provides("postgres.transaction", scope="run", dispose_timeout=COMMIT_TIMEOUT)
async def transaction(pools: Shared, scope: Scope) -> AsyncIterator[Transaction]:
    """The run's transaction: committed if the run succeeds or stops, else rolled back."""
    async with run_transaction(pools, scope) as begun:
        yield begun


@plugin.action(
    borrows=True, examples=[{"sql": "INSERT INTO notes VALUES (:text)", "params": {"text": "hello"}}]
)
async def execute(
    sql: Annotated[str, LiteralOnly],
    pools: Shared,
    joined: Joined,
    step: Step,
    params: Params | None = None,
    rows: list[Any] | None = None,
    connection: str = "default",
    transaction: bool = False,
) -> Changes:
    """Run SQL statements on PostgreSQL.

    All of the call takes effect, or none of it.

    Args:
        sql: One or more statements. Values go in through $1 or :name.
        params: A list for $1, or a mapping for :name. Beside `rows`, the values that every row shares.
        rows: Run the statement once for each of these lists or mappings.
        connection: A name from the config.
        transaction: Join the run's transaction.
    """
    request = Request(sql, DIALECT, params, rows, step=step)
    return cast(Changes, await (joined or pools).run(connection, step.run_id, request))


@plugin.action(borrows=True, examples=[{"table": "notes", "rows": [{"text": "hello"}]}])
async def insert(
    table: str,
    rows: list[dict[str, Any]],
    pools: Shared,
    joined: Joined,
    step: Step,
    schema: str | None = None,
    replace: bool = False,
    null_text: str | None = None,
    connection: str = "default",
    transaction: bool = False,
) -> Changes:
    """Put records into a PostgreSQL table, all or none.

    Args:
        table: The table's exact name.
        rows: Mappings whose keys are the exact names of columns. Text is read as its column's type.
        schema: The table's schema. By default it is looked for on the search path.
        replace: Delete the table's rows first.
        null_text: A text that stands for NULL, such as the empty one.
        connection: A name from the config.
        transaction: Join the run's transaction.
    """
    sql, params = insertion(schema, table, rows, replace=replace, blank=null_text)
    request = Request(sql, DIALECT, params, step=step)
    return cast(Changes, await (joined or pools).run(connection, step.run_id, request))


@plugin.action(examples=[{"sql": "SELECT text FROM notes LIMIT $1", "params": [10]}])
async def query(
    sql: Annotated[str, LiteralOnly],
    pools: Shared,
    joined: Joined,
    step: Step,
    params: Params | None = None,
    connection: str = "default",
    transaction: bool = False,
) -> Records:
    """Read rows from PostgreSQL.

    Args:
        sql: A statement that gives rows. Values go in through $1 or :name.
        params: A list for $1, or a mapping for :name.
        connection: A name from the config.
        transaction: Join the run's transaction, and see its writes.
    """
    request = Request(sql, DIALECT, params, fetch=True, step=step)
    return cast(Records, await (joined or pools).run(connection, step.run_id, request))
