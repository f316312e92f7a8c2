"""The official actions whose outputs a run keeps without a copy.

Each builds its output anew, holds no part of it, and puts in it only dicts, lists, texts, finite numbers, booleans
and None. Nothing checks that at run time, so no plugin can declare it.
"""

FRESH_FUNCTIONS = {
    "fishtools_postgres.query",
    "fishtools_sql.query",
    "fishtools_std.files.read_json",
    "fishtools_std.listing.glob",
    "fishtools_std.sheets.read_csv",
}
