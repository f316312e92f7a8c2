"""Counts error lines by their wording and by the hour. Files are read a line at a time."""

import bz2
import collections
import contextlib
import datetime
import gzip
import json
import lzma
import os
import re

MOST_HOURS = 24 * 31
OPENERS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
HOUR = re.compile(r"(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d):")
SYSLOG_DATE = re.compile(r"^[A-Z][a-z]{2} +\d+ ")
VARYING = re.compile(r"\b(?:0x)?[0-9a-fA-F-]{8,}\b|\d+")

with open(os.environ["FISHTOOLS_INPUT"]) as source:
    inputs = json.load(source)
options = inputs["options"]
is_error = re.compile(options["match"]).search

counts, hours, examples = collections.Counter(), collections.Counter(), {}
# A link such as latest.log is the same log again.
logs = {}
for file in inputs["files"]:
    logs.setdefault(os.path.realpath(os.path.join(options["folder"], file["path"])), file)
for path, file in logs.items():
    with OPENERS.get(file["suffix"], open)(path, "rt", encoding="utf-8-sig", errors="replace") as log:
        for number, line in enumerate(log, 1):
            if not is_error(line):
                continue
            text = line.strip()[:300]
            wording = VARYING.sub("#", SYSLOG_DATE.sub("", text))
            counts[wording] += 1
            examples.setdefault(wording, {"example": text, "place": f"{file['path']}:{number}"})
            stamp = HOUR.search(text)
            with contextlib.suppress(ValueError):
                if stamp:
                    hours[datetime.datetime(*map(int, stamp.groups()))] += 1

one_hour = datetime.timedelta(hours=1)
last = max(hours, default=None)
span = min((last - min(hours)) // one_hour + 1, MOST_HOURS) if hours else 0
timeline = [last - back * one_hour for back in reversed(range(span))]
with open(os.environ["FISHTOOLS_RESULT"], "w") as result:
    top = [{"count": count, **examples[wording]} for wording, count in counts.most_common(options["top"])]
    digest = {
        "errors": sum(counts.values()),
        "top": top,
        "first_hour": timeline[0].isoformat(" ", "minutes") if timeline else None,
        "by_hour": [hours[hour] for hour in timeline],
    }
    json.dump(digest, result)
