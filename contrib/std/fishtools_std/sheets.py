"""The CSV actions. Their work is in other modules, which a run imports only if it calls them."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from fishtools_sdk import Schema
from fishtools_sdk.files import Destination

from .declaration import plugin
from .disk import read_text, write_bytes
from .outputs import Written
from .tables import Columns, chosen_columns

Delimiter = Annotated[str, Schema(pattern='^[^"\\r\\n]$')]


class Sheet(TypedDict):
    """A CSV file's content.

    Attributes:
        rows: One mapping of column name to cell for each row.
        columns: The column names, in order.
        count: The number of rows.
    """

    rows: list[dict[str, Any]]
    columns: list[str]
    count: int


@plugin.action(
    read_only=True,
    tags=["spreadsheet"],
    examples=[{"path": "sales.csv", "types": {"amount": "number"}}],
)
def read_csv(
    path: Path,
    types: dict[str, Literal["text", "number", "date"]] | None = None,
    delimiter: Delimiter | None = None,
    header_line: Annotated[int, Schema(minimum=1)] | None = None,
    total_row: bool | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    encoding: str | None = None,
    quoting: bool | None = None,
) -> Sheet:
    """Read a CSV file, as a spreadsheet saves it.

    Cells are text unless `types` says otherwise. Title rows, empty rows and empty columns are left out.

    Args:
        path: The file, of at most 16 MiB.
        types: Columns that must be there, each with its type. An empty number or date is null.
        delimiter: What stands between cells. By default a comma, semicolon, tab or bar, as the file has it.
        header_line: The line that names the columns. By default, the first that is not a title.
        total_row: Whether the last row is a total, to leave out. By default, if it is called so and adds up.
        decimal: The decimal mark, for a column whose numbers do not show it.
        date_order: Whether the day or the month is first, for a column whose dates do not show it.
        encoding: The text encoding, such as gbk. By default UTF-8, or what a byte order mark says.
        quoting: Whether quotes enclose cells. By default they do, unless that may have joined rows, which is an error.
    """
    from .csv_cells import convert_columns, drop_total_row
    from .csv_reading import read_table

    table = read_table(read_text(path, encoding), str(path), delimiter, header_line, quoting)
    drop_total_row(table, total_row)
    convert_columns(table, types or {}, decimal, date_order)
    return {"rows": table.records(), "columns": list(table.columns), "count": len(table.lines)}


@plugin.action(
    tags=["spreadsheet"],
    borrows=True,
    examples=[{"path": "out/scores.csv", "rows": [{"model": "a", "score": 0.9}]}],
)
def write_csv(
    path: Destination,
    rows: list[dict[str, Any]],
    columns: Columns = None,
    delimiter: Delimiter = ",",
    bom: bool = True,
) -> Written:
    """Write records to a CSV file that is safe to open in a spreadsheet.

    Text that would be taken for a formula gets an apostrophe in front. The file is replaced in one move.

    Args:
        path: The file, or a stream such as /dev/stdout.
        rows: One record for each row. A missing or null field is an empty cell.
        columns: The fields to write, in order, or a mapping of field to heading. By default, all of them.
        delimiter: What to put between cells.
        bom: Whether to start with the mark by which Excel knows UTF-8.
    """
    from .csv_writing import csv_text

    text = csv_text(rows, *chosen_columns(rows, columns), delimiter)
    data = text.encode("utf-8-sig" if bom else "utf-8", "backslashreplace")
    return write_bytes(path, data)
