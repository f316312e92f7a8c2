"""Stacks sheets. Headings that differ only in case are one column."""

import json
import os
import sys

SOURCE = "source_file"

with open(os.environ["FISHTOOLS_INPUT"]) as source:
    inputs = json.load(source)
options = inputs["options"]
key = options.get("key", "").casefold()

headings, merged, files, seen = {}, {}, [], set()
for at, file in enumerate(inputs["files"]):
    name, sheet = file["path"], inputs["sheets"][at]
    path = os.path.realpath(os.path.join(options["folder"], name))
    # A link such as latest.csv is the same file again.
    if path in seen:
        continue
    seen.add(path)
    if path == os.path.realpath(options["output"]):
        if sheet["rows"] and SOURCE not in sheet["columns"]:
            sys.exit(f"The output would replace {name}, which is not an earlier merge")
        continue
    names = {column: headings.setdefault(column.casefold(), column) for column in sheet["columns"]}
    if len(set(names.values())) < len(names):
        sys.exit(f"{name} has two columns whose names differ only in case")
    if key and sheet["rows"] and headings.get(key) not in names.values():
        sys.exit(f'{name} has no column "{options["key"]}"')
    for number, cells in enumerate(sheet["rows"]):
        row = {names[column]: cell for column, cell in cells.items()}
        row.setdefault(SOURCE, name)
        # Rows with an empty key are not the same row.
        identity = row[headings[key]] if key else None
        merged[(name, number) if identity in (None, "") else identity] = row
    files.append({"file": name, "rows": sheet["count"]})

if not merged:
    sys.exit(f"No file in {options['folder']} that matches {options['pattern']} has any rows")
duplicates = sum(file["rows"] for file in files) - len(merged)
with open(os.environ["FISHTOOLS_RESULT"], "w") as result:
    json.dump({"rows": list(merged.values()), "files": files, "duplicates": duplicates}, result)
