"""The checked config. The annotations of `Split`, `Timing` and `Regression` are their keys' ranges."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from bench.pipeline.recipe import Engine, Recipe, Step

MetricName = Literal["accuracy", "balanced_accuracy", "macro_f1", "roc_auc", "log_loss", "pearson"]
Share = Annotated[float, Field(gt=0, lt=1)]
Folds = Annotated[int, Field(ge=2, le=1000)]
Seeds = Annotated[tuple[Annotated[int, Field(ge=0, lt=2**32)], ...], Field(min_length=1)]
Shares = tuple[Annotated[float, Field(gt=0, le=1)], ...]


@dataclass(frozen=True)
class Split:
    """With no `method`, a data set's own test part is used if it has one, and otherwise holdouts."""

    method: Literal["holdout", "kfold", "given"] | None = None
    test_size: Share | Annotated[int, Field(ge=2)] = 0.2
    folds: Folds = 5
    seeds: Seeds = tuple(range(10))
    stratify: bool = True
    duplicates: Literal["report", "group", "ignore"] = "report"


@dataclass(frozen=True)
class Timing:
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    threads: PositiveInt | None = None


@dataclass(frozen=True)
class Regression:
    """How much worse each score may get, and by what factor a time may grow."""

    accuracy: NonNegativeFloat | None = None
    balanced_accuracy: NonNegativeFloat | None = None
    macro_f1: NonNegativeFloat | None = None
    roc_auc: NonNegativeFloat | None = None
    log_loss: NonNegativeFloat | None = None
    pearson: NonNegativeFloat | None = None
    time: Annotated[float, Field(gt=1)] | None = None
    time_floor: NonNegativeFloat = 0.005


@dataclass(frozen=True)
class DatasetSettings:
    name: str
    loader: str
    options: dict[str, Any] = field(default_factory=dict)
    features: tuple[Step, ...] = ()
    split: Split = Split()
    positive: str | None = None


@dataclass(frozen=True)
class ModelSettings:
    name: str
    recipe: Recipe
    datasets: tuple[str, ...] | None = None


@dataclass(frozen=True)
class General:
    """The top-level keys that hold plain values."""

    engine: Engine = "fast"
    metric: MetricName = "accuracy"
    margin: NonNegativeFloat = 0.005
    timeout: PositiveFloat | None = None
    tune_folds: Folds = 5
    learning_curve: Annotated[Shares, BeforeValidator(lambda value: value or ())] = ()


@dataclass(frozen=True, kw_only=True)
class Config(General):
    name: str
    folders: tuple[str, ...]  # where import paths are looked up
    datasets: tuple[DatasetSettings, ...]
    models: tuple[ModelSettings, ...]
    timing: Timing = Timing()
    regression: Regression = Regression()

    def models_for(self, dataset: DatasetSettings) -> dict[str, Recipe]:
        """The whole recipe of each model that runs on this data set."""
        return {
            model.name: model.recipe.after(dataset.features)
            for model in self.models
            if model.datasets is None or dataset.name in model.datasets
        }
