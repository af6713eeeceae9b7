"""A fitted pipeline, from raw samples to labels."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.data.schema import Schema
from bench.errors import UserError
from bench.pipeline.explain import Training
from bench.pipeline.pipeline import Pipeline
from bench.rows import Kind
from bench.serving.samples import as_samples


@dataclass(repr=False)
class TrainedModel:
    """Samples are strings for text, paths or uint8 arrays for images, a DataFrame or dicts for a table.

    `classes`, `steps`, `positive`, `predict`, `predict_proba` and `save` are public.
    """

    classes: list[str]
    steps: list[str]
    positive: str | None
    kind: Kind
    schema: Schema
    pipeline: Pipeline
    training: Training  # empty unless the model has neighbours to show

    def predict(self, samples: Any) -> np.ndarray:
        """The class name of each sample."""
        return self.apply(as_samples(samples, self.kind, self.schema)).predicted.to_numpy(dtype=object)

    def predict_proba(self, samples: Any) -> np.ndarray:
        """Probabilities (n_samples, n_classes), in the order of `classes`."""
        table = self.apply(as_samples(samples, self.kind, self.schema))
        return table.drop(columns="predicted").to_numpy(dtype=float)

    def apply(self, X: Any, threshold: float | None = None, explained: bool = False) -> pd.DataFrame:
        """`predicted`, `p_<class>` (empty if the model has no probabilities), and `explanation` if asked."""
        try:
            prediction = self.pipeline.predict(X)
            codes, chances = prediction.codes, prediction.probabilities
        except ValueError as error:
            raise UserError(f"the model cannot label these samples: {error}") from error
        if threshold is not None:
            if self.positive is None or chances is None:
                raise UserError("--threshold needs a model with two classes that gives probabilities.")
            positive = self.classes.index(self.positive)
            codes = np.where(chances[:, positive] >= threshold, positive, 1 - positive)
        table = pd.DataFrame(chances, range(len(codes)), [f"p_{name}" for name in self.classes], dtype=float)
        table.insert(0, "predicted", np.array(self.classes, dtype=object)[codes])
        if explained:
            columns = list(self.schema.columns) if self.kind == "table" else None
            table["explanation"] = self.pipeline.explain(X, codes, self.classes, columns, self.training)
            if decision := self.pipeline.decision:
                steps = ["calibration"] * bool(decision.calibration) + ["the threshold"] * bool(decision.bias)
                table["explanation"] += f"; all before {' and '.join(steps)}"
        return table

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `load_model` and the `predict` command."""
        from bench.serving.model_file import save_model

        save_model(self, Path(path).expanduser())

    def __repr__(self) -> str:
        return f"TrainedModel({' → '.join(self.steps)})"
