"""What all sections of a config share."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidatorFunctionWrapHandler, field_validator
from pydantic_core import PydanticCustomError

Item = TypeVar("Item")


def as_list(value: Any) -> list[Any]:
    """One value stands for a list of one."""
    value = value.tolist() if hasattr(value, "tolist") else value  # numpy's, in a config written in Python
    return [] if value is None else list(value) if isinstance(value, list | tuple | range) else [value]


def _or_empty(value: Any) -> Any:
    return {} if value is None else value


Listed = Annotated[tuple[Item, ...], BeforeValidator(as_list)]
MayBeBlank = Annotated[Item, BeforeValidator(_or_empty)]  # as a YAML key with nothing under it


class Section(BaseModel):
    """Its fields are its keys, and their annotations are their ranges."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _true_is_no_number(cls, value: Any, check: ValidatorFunctionWrapHandler) -> Any:
        checked = check(value)
        if isinstance(value, bool) and isinstance(checked, int | float) and not isinstance(checked, bool):
            raise PydanticCustomError("number", "should be a number")
        return checked
