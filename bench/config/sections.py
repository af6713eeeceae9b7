"""`split`, `timing` and `regression`."""

import warnings
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, create_model, field_validator, model_validator

from bench.catalogue.metrics import METRICS
from bench.config.fields import Listed, Section
from bench.errors import UserError

Folds = Annotated[int, Field(ge=2, le=1000)]
Duplicates = Literal["auto", "group", "report", "ignore"]


class Split(Section):
    """With no `method`, a data set's own test part is used if it has one, and otherwise holdouts."""

    method: Literal["holdout", "kfold", "given", "time"] | None = None
    by: str | None = None
    test_size: Annotated[float, Field(gt=0, lt=1)] | Annotated[int, Field(ge=2)] = 0.2
    folds: Folds = 5
    seeds: Listed[Annotated[int, Field(ge=0, lt=2**32)]] = tuple(range(10))
    stratify: bool = True
    duplicates: Duplicates = "auto"

    @field_validator("seeds", mode="wrap")
    @classmethod
    def _check_seeds(cls, value: Any, check: Any) -> tuple[int, ...]:
        if not (seeds := check(value)):
            raise UserError("`seeds` needs at least one seed.")
        if len(set(seeds)) < len(seeds):
            raise UserError("`seeds` repeats a seed, which would count one split twice.")
        if isinstance(value, int) and value > 1:
            advice = "for several splits, list their seeds: [0, 1, 2]"
            warnings.warn(f"`seeds: {value}` is one split, with that seed; {advice}.", stacklevel=2)
        return seeds

    @model_validator(mode="after")
    def _one_method(self) -> Self:
        if {"folds", "test_size"} <= self.model_fields_set and not self.model_fields_set & {"method", "by"}:
            raise UserError("`folds` is for k-fold and `test_size` for holdouts. Keep one, or set `method`.")
        if self.by is not None and self.method not in (None, "time"):
            raise UserError(f"`by` names the column for `method: time`, not for `{self.method}`.")
        return self

    def over(self, shared: "Split") -> "Split":
        """These keys in place of the shared ones, with the method that they imply."""
        own = self.model_dump(exclude_unset=True)
        keys = shared.model_dump(exclude_unset=True) | own
        if keys.get("by") and not own.get("method"):
            keys["method"] = "time"
        if not keys.get("method") and keys.keys() & {"folds", "test_size", "seeds"}:
            keys["method"] = "kfold" if "folds" in keys else "holdout"
        if keys.get("method") != "time":
            keys.pop("by", None)
        elif shared.method != "time" and not shared.by and "test_size" not in own:
            keys.pop("test_size", None)  # that was meant for holdouts
        elif "test_size" in keys:
            keys.setdefault("folds", 1)
        return Split.model_construct(**keys)


class Timing(Section):
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    threads: PositiveInt | None = None


_TOLERANCES: dict[str, Any] = dict.fromkeys([*METRICS, "recall"], (NonNegativeFloat | None, None))
Regression = create_model(
    "Regression",
    __base__=Section,
    __doc__="How much worse each score may get, and by what factor a time may grow.",
    **_TOLERANCES,
    time=(Annotated[float, Field(gt=1)] | None, None),
    time_floor=(NonNegativeFloat, 0.005),
)
