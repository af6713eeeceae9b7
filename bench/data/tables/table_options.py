"""The options of the `table` loader. The command line makes its flags from them, so this imports nothing heavy."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, PositiveInt, StrictBool
from pydantic_core import PydanticCustomError


def _as_list(value: object) -> object:
    if hasattr(value, "tolist"):  # such as a DataFrame's columns
        value = value.tolist()
    if value is None:
        return ()
    return value if isinstance(value, list | tuple) else [value]


def _one_character(delimiter: str) -> str:
    delimiter = {"\\t": "\t", "tab": "\t", "space": " "}.get(delimiter, delimiter)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise PydanticCustomError("delimiter", "should be one character other than a quote, or `tab`")
    return delimiter


Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


def _flag(metavar: str, help: str, default: object = None) -> Any:
    """Declare an option that is a flag too. One without a `metavar` is a switch."""
    return field(default=default, metadata={"metavar": metavar, "help": help})


@dataclass(frozen=True)
class TableOptions:
    """How to read a table. The options that are not marked as flags have arguments of their own in `compare`."""

    path: Path
    label: Names = ()
    test: Path | None = None
    group: str | None = None
    ignore: Names = ()
    categorical: Names = _flag("COL", "Read this column as categories.", ())
    numeric: Names = _flag("COL", "Read this column as numbers.", ())
    text: Names = _flag("COL", "Read this column as free text.", ())
    missing: Names | None = _flag("WORD", "A spelling of a missing value, in place of the usual ones.")
    decimal: Literal[".", ","] | None = _flag("MARK", "The decimal mark: a point or a comma.")
    exact_case: bool | None = _flag("", "Keep labels and categories apart that are only spelt differently.")
    header: StrictBool | PositiveInt | None = _flag("LINE", "The header's line number, or true or false.")
    delimiter: Annotated[str, AfterValidator(_one_character)] | None = _flag("CHAR", "One character, tab or space.")
    encoding: str | None = _flag("NAME", "The text encoding; default: detected.")
    sheet: str | None = _flag("NAME", "The workbook's sheet.")
    day_first: bool | None = _flag("", "Whether 01/02/2024 is in February.")
    _time: str | None = None

    @property
    def time(self) -> str | None:
        """The column that a split goes by. The split names it, so it is no option of the loader's."""
        return self._time

    @property
    def named_columns(self) -> list[str]:
        lists = [*self.label, *self.ignore, *self.categorical, *self.numeric, *self.text]
        return [*lists, *filter(None, [self.group, self._time])]


def table_signature(loader: Callable[..., object], without: Collection[str] = ()) -> inspect.Signature:
    """Build the signature of a loader that passes its `**keys` on to `TableOptions`, so that they can be checked."""
    named = [option for option in inspect.signature(loader).parameters.values() if option.kind != option.VAR_KEYWORD]
    shared = [option for name, option in inspect.signature(TableOptions).parameters.items() if name not in without]
    return inspect.Signature([*named, *shared])


FLAGS = {option.name: option for option in fields(TableOptions) if option.metadata}
