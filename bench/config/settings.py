"""The checked config."""

import warnings
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    PlainValidator,
    PositiveFloat,
    PrivateAttr,
    ValidationInfo,
    field_validator,
)

from bench.catalogue.metrics import METRICS
from bench.catalogue.models import Engine
from bench.config.entries import DatasetSettings, ModelSettings, is_samples, read_dataset, read_model
from bench.config.fields import Listed, MayBeBlank, Section
from bench.config.sections import Folds, Regression, Split, Timing
from bench.errors import UserError
from bench.options import OptionError, under
from bench.pipeline.recipe import Recipe


class Config(Section):
    """The entries come last, as checking them needs the keys above."""

    engine: Engine = "fast"
    metric: Literal[tuple(METRICS)] = "accuracy"  # type: ignore[valid-type]
    margin: NonNegativeFloat = 0.005
    timeout: PositiveFloat | None = None
    tune_folds: Folds = 5
    explain: bool = False
    learning_curve: Listed[Annotated[float, Field(gt=0, le=1)]] = ()
    split: MayBeBlank[Split] = Split()
    timing: MayBeBlank[Timing] = Timing()
    regression: MayBeBlank[Regression] = Regression()  # type: ignore[valid-type]
    datasets: Listed[Annotated[DatasetSettings, PlainValidator(read_dataset)]]
    models: Listed[Annotated[ModelSettings, PlainValidator(read_model)]]

    _origin: dict[str, Any] = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        self._origin = context
        for key, value in self.regression.model_dump().items():  # type: ignore[attr-defined]
            if key == "recall" or key in METRICS:
                _warn_of_percent(key, value, key, "the check can never fail on it")
        _warn_of_percent("margin", self.margin, self.metric, "any two models count as equivalent")

    @property
    def name(self) -> str:
        return self._origin["name"]

    @property
    def folders(self) -> tuple[str, ...]:
        """Where import paths are looked up; the config's own folder first."""
        return self._origin["folders"]

    @field_validator("learning_curve", mode="before")
    @classmethod
    def _false_is_off(cls, value: Any) -> Any:
        return None if value is False or (isinstance(value, int) and value == 0) else value

    @field_validator("datasets", mode="before")
    @classmethod
    def _a_pair_is_one_entry(cls, value: Any) -> Any:
        return [value] if is_samples(value) else value

    @field_validator("datasets", "models")
    @classmethod
    def _some_and_different(cls, entries: tuple[Any, ...], info: ValidationInfo) -> tuple[Any, ...]:
        if not entries:
            raise UserError(f"`{info.field_name}` needs at least one entry. `list` shows the choices.")
        what = "models" if info.field_name == "models" else "data sets"
        for index, entry in enumerate(entries):
            with under(index):
                if any(entry.name == other.name and not _are_apart(entry, other) for other in entries[:index]):
                    raise OptionError("name", f"two {what} are named '{entry.name}'. Give each its own `name`.")
        return entries

    def models_for(self, dataset: DatasetSettings) -> dict[str, Recipe]:
        """The whole recipe of each model that runs on this data set."""
        return {
            model.name: replace(model.recipe.after(dataset.features), n_dataset_steps=len(dataset.features))
            for model in self.models
            if not model.datasets or dataset.name in model.datasets
        }


def _are_apart(entry: Any, other: Any) -> bool:
    """Whether two models never run on the same data set, so that they may share a name."""
    own, others = getattr(entry, "datasets", ()), getattr(other, "datasets", ())
    return bool(own and others and set(own).isdisjoint(others))


def _warn_of_percent(key: str, value: float | None, metric: str, effect: str) -> None:
    """No error, as such a config has always run."""
    if value is not None and value >= METRICS.get(metric, METRICS["accuracy"]).limits[1]:
        warnings.warn(
            f"`{key}: {value:g}` is no percentage, so {effect}. For {value:g}%, write {value / 100:g}.", stacklevel=2
        )
