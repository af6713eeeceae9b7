"""A fitted pipeline, from raw samples to labels."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.data.images.decoding import originals_of
from bench.data.labels import label_values
from bench.data.schema import Schema
from bench.errors import UserError
from bench.features.chain import Chain
from bench.features.embed import embed_steps
from bench.features.shared import SharedFeatures
from bench.features.tables import TextColumn
from bench.pipeline.explain import Training, by_likeness
from bench.pipeline.pipeline import Pipeline
from bench.rows import Kind
from bench.serving.samples import Photos, as_samples


def whole_sample_encoder(chain: Chain) -> Chain | None:
    """The step, if any, that makes a vector of a whole image or text."""
    steps = [step for step in embed_steps(chain) if step.takes != "table"]
    is_of_column = any(isinstance(step, TextColumn) for step in chain.walk())
    return Chain(["embed"], [steps[0]]) if steps and not is_of_column else None


@dataclass(repr=False)
class TrainedModel:
    """Samples are strings for text, paths or uint8 arrays for images, a DataFrame or dicts for a table.

    `classes`, `steps`, `positive`, `predict`, `predict_proba` and `save` are public.
    """

    class_names: list[str]
    steps: list[str]
    positive_name: str | None
    kind: Kind
    schema: Schema
    pipeline: Pipeline
    training: Training  # empty unless the model has neighbours to show
    vectors: np.ndarray | None = None  # the training samples' embeddings, if it has no neighbours of its own

    @property
    def classes(self) -> list[Any]:
        """The labels, in the type that they came in."""
        return label_values(self.class_names) if self.schema.typed_labels else self.class_names

    @property
    def positive(self) -> Any:
        return None if self.positive_name is None else self.classes[self.class_names.index(self.positive_name)]

    def predict(self, samples: Any) -> np.ndarray:
        """The label of each sample, in the type that the training labels came in."""
        names, classes = self.apply(as_samples(samples, self.kind, self.schema)).predicted, self.classes
        labels = np.array(classes, dtype=object if isinstance(classes[0], str) else None)
        return labels[pd.Index(self.class_names).get_indexer(names)]

    def predict_proba(self, samples: Any) -> np.ndarray:
        """Probabilities (n_samples, n_classes), in the order of `classes`."""
        table = self.apply(as_samples(samples, self.kind, self.schema))
        return table.drop(columns="predicted").to_numpy(dtype=float)

    def apply(self, X: Any, threshold: float | None = None, explained: bool = False) -> pd.DataFrame:
        """`predicted`, `p_<class>` (empty if the model has no probabilities), and `explanation` if asked."""
        samples = self._shared(X)
        try:
            rest, prepared = self.pipeline.after_encoders(samples)
            prediction = rest.predict(prepared)
            codes, chances = prediction.codes, prediction.probabilities
        except ValueError as error:
            raise UserError(f"the model cannot label these samples: {error}") from error
        except AttributeError as error:
            advice = "If it was saved with another version of scikit-learn, install that one, or train it again"
            raise UserError(f"the model lacks something that its code needs ({error}). {advice}.") from error
        if threshold is not None:
            if self.positive_name is None or chances is None:
                raise UserError("--threshold needs a model with two classes that gives probabilities.")
            positive = self.class_names.index(self.positive_name)
            codes = np.where(chances[:, positive] >= threshold, positive, 1 - positive)
        table = pd.DataFrame(chances, range(len(codes)), [f"p_{name}" for name in self.class_names], dtype=float)
        table.insert(0, "predicted", np.array(self.class_names, dtype=object)[codes])
        if explained:
            columns = list(self.schema.columns) if self.kind == "table" else None
            table["explanation"] = self.pipeline.explain(samples, codes, self.class_names, columns, self.training)
            if unexplained := self._unexplained():
                table["explanation"] += f"; all before {' and '.join(unexplained)}"
            if self.vectors is not None and (step := whole_sample_encoder(self.pipeline.chain)):
                likeness = by_likeness(samples.output_of(step).values, self.vectors, self.training)
                table["explanation"] = [f"{near}. {why}" for near, why in zip(likeness, table.explanation, strict=True)]
        return table

    def _unexplained(self) -> list[str]:
        """The parts of its decision that an explanation leaves out."""
        decision, parts = self.pipeline.decision, []
        if decision and decision.calibration and self.pipeline.model.has_neighbours:
            parts.append("calibration")
        if decision and decision.bias:
            parts.append("the threshold")
        return parts

    def _shared(self, X: Any) -> SharedFeatures:
        if self.kind != "images":
            return SharedFeatures(X)
        pixels, sources = (X.pixels, X.sources) if isinstance(X, Photos) else (X, None)
        if not embed_steps(self.pipeline.chain):
            return SharedFeatures(pixels)
        originals = originals_of(pixels, self.schema, sources if self.schema.from_files else None)
        return SharedFeatures(pixels, originals=originals)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `load_model` and the `predict` command."""
        from bench.serving.model_file import save_model

        save_model(self, Path(path).expanduser())

    def __repr__(self) -> str:
        return f"TrainedModel({' → '.join(self.steps)})"
