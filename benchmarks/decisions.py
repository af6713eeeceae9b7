"""What `threshold: auto` and `calibrate: true` do on the test rows of `marketing.csv`, in `BENCH_SUITE`."""

import os
from pathlib import Path
from typing import Any

from benchmarks.rig import header, measure, row

SHOWN = ["accuracy", "balanced_accuracy", "log_loss", "brier"]
MODELS: list[dict[str, Any]] = [{"model": "knn", "features": ["scale"]}, {"model": "mixed_nb"}]
VARIANTS: dict[str, dict[str, Any]] = {
    "": {},
    "`threshold: auto`": {"threshold": "auto"},
    "`calibrate: true`": {"calibrate": True},
}


def main() -> None:
    if not (suite := os.environ.get("BENCH_SUITE")):
        print("Skipped, as BENCH_SUITE is not set.")
        return
    dataset = {"loader": "table", "path": Path(suite, "marketing.csv"), "label": "Response", "ignore": ["ID"]}
    header("model", "with", *SHOWN)
    for model in MODELS:
        for name, keys in VARIANTS.items():
            scores = measure(datasets=[dataset], models=[model | keys]).summary[SHOWN].iloc[0]
            row(model["model"], name, *(f"{score:.3f}" for score in scores))
