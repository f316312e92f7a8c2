"""Turns a grid into one trial for each combination, with a folder and a command line."""

import itertools
import json
import os
import sys

MOST_TRIALS = 1024

with open(os.environ["FISHTOOLS_INPUT"]) as source:
    inputs = json.load(source)

choices = [[(name, value) for value in values] for name, values in inputs["grid"].items()]
combinations = list(itertools.islice(itertools.product(*choices), MOST_TRIALS + 1))
if len(combinations) > MOST_TRIALS:
    sys.exit(f"The grid has more than {MOST_TRIALS} combinations")

trials = []
for number, combination in enumerate(combinations, 1):
    folder = os.path.join(inputs["folder"], f"trial-{number}")
    os.makedirs(folder, exist_ok=True)
    args = []
    for name, value in combination:
        args += [f"--{name}", value if isinstance(value, str) else json.dumps(value)]
    parameters = " ".join(f"{name}={value}" for name, value in combination)
    trials.append({"parameters": parameters, "folder": folder, "args": [*args, "--out", folder]})

with open(os.environ["FISHTOOLS_RESULT"], "w") as result:
    json.dump(trials, result)
