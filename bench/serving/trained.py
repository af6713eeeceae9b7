"""A fitted pipeline, from raw samples to labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bench.errors import UserError
from bench.features.chain import Chain
from bench.pipeline import classifier
from bench.serving.explain import explain
from bench.serving.samples import as_samples


@dataclass(repr=False)
class TrainedModel:
    """Samples are strings for text, paths or uint8 arrays for images, a DataFrame or dicts for a table."""

    classes: list[str]
    steps: list[str]
    positive: str | None
    _kind: str
    _reading: dict[str, Any]
    _chain: Chain
    _estimator: Any
    _training: dict[str, list[str]]  # for KNN: the training rows' names, labels and texts

    def predict(self, samples: Any) -> np.ndarray:
        """The class name of each sample."""
        return self._apply(as_samples(samples, self._kind, self._reading)).predicted.to_numpy(dtype=object)

    def predict_proba(self, samples: Any) -> np.ndarray:
        """Probabilities (n_samples, n_classes), in the order of `classes`."""
        table = self._apply(as_samples(samples, self._kind, self._reading))
        return table.drop(columns="predicted").to_numpy(dtype=float)

    def _apply(self, X: Any, threshold: float | None = None, explained: bool = False) -> pd.DataFrame:
        """`predicted`, `p_<class>` (empty if the model has no probabilities), and `explanation` if asked."""
        features = classifier.as_input(self._estimator, self._chain.transform(X))
        codes, evidence = classifier.predict(self._estimator, features)
        codes = classifier.checked_codes(codes, features.shape[0], len(self.classes))
        chances = classifier.probabilities(self._estimator, features, evidence, len(self.classes))
        if threshold is not None:
            if self.positive is None or chances is None:
                raise UserError("--threshold needs a model with two classes that gives probabilities.")
            positive = self.classes.index(self.positive)
            codes = np.where(chances[:, positive] >= threshold, positive, 1 - positive)
        table = pd.DataFrame(chances, range(len(codes)), [f"p_{name}" for name in self.classes], dtype=float)
        table.insert(0, "predicted", np.array(self.classes, dtype=object)[codes])
        if explained:
            names = self._chain.names(list(self._reading["columns"]) if self._kind == "table" else None)
            table["explanation"] = explain(self._estimator, features, codes, self.classes, names, self._training)
        return table

    def __repr__(self) -> str:
        return f"TrainedModel({' → '.join(self.steps)})"
