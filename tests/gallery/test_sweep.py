from fishtools.runs.inputs import Given

TRAINER = """
import json, sys
lr, folder = sys.argv[2], sys.argv[4]
scores = {"1e-3": 0.9, "0.10": 0.5, "9": float("nan")}
json.dump({"score": scores[lr], "gradient": float("inf")}, open(folder + "/metrics.json", "w"))
"""


def test_sweep_ranks_trials_with_nan_in_their_metrics_and_keeps_spellings(fst, use):
    use("sweep")
    fst.write("train.py", TRAINER)
    given = Given({"script": str(fst.root / "train.py")}, assignments=["grid={lr: [9, 0.10, 1e-3]}"])
    ranking = fst.wait(lambda app: app.run("job", given)).output["ranking"]
    assert [(row["parameters"], row["score"]) for row in ranking] == [
        ("lr=1e-3", 0.9),
        ("lr=0.10", 0.5),
        ("lr=9", None),
    ]
