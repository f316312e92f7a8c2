"""Counts the files directly in a folder. It runs in the Python that passed the check, not in fst's own."""

import json
import os

with open(os.environ["FISHTOOLS_INPUT"], encoding="utf-8") as source:
    folder = json.load(source)["folder"]

sizes = [entry.stat().st_size for entry in os.scandir(folder) if entry.is_file()]
print(f"Measured {len(sizes)} files")  # Prints go to the run's log.

with open(os.environ["FISHTOOLS_RESULT"], "w", encoding="utf-8") as result:
    json.dump({"files": len(sizes), "bytes": sum(sizes)}, result)
