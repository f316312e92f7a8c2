"""Times sequential writes, each flushed to the device."""

import json
import os
import statistics
import tempfile
import time

with open(os.environ["FISHTOOLS_INPUT"]) as source:
    inputs = json.load(source)

# Random, so that a compressing file system gains nothing.
megabyte = os.urandom(1024 * 1024)
speeds = []
for _ in range(inputs["rounds"]):
    # It has no name, so it is gone even if this script is killed.
    with tempfile.TemporaryFile(dir=inputs["folder"]) as scratch:
        started = time.perf_counter()
        for _ in range(inputs["size_mb"]):
            scratch.write(megabyte)
        scratch.flush()
        os.fsync(scratch.fileno())
        speeds.append(round(inputs["size_mb"] / (time.perf_counter() - started), 1))

with open(os.environ["FISHTOOLS_RESULT"], "w") as result:
    json.dump({"speeds": speeds, "median": round(statistics.median(speeds), 1)}, result)
