"""What differs between the versions of pandas: the type of a column of text, and how floats are parsed."""

from typing import Any

import numpy as np
import pandas as pd

TEXT = pd.Series([""]).dtype  # `str` from pandas 3 on, and `object` before
# Before pandas 3.1, `read_csv` gets a float's last digit wrong, and cuts a long row that starts a chunk, unless asked.
IS_OLDER = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if IS_OLDER else {}
WHOLE_ROWS: dict[str, Any] = {"low_memory": False} if IS_OLDER else {}


def is_text(column: pd.Series) -> bool:
    """A column of the categorical type is not."""
    return bool(column.dtype == object) or isinstance(column.dtype, pd.StringDtype)


def as_strings(values: Any) -> pd.Series:
    """A missing value stays missing, where pandas 2's `astype` would write `nan`."""
    column = pd.Series(values, copy=False)
    strings = column.astype("str")
    return strings.mask(column.isna(), np.nan) if strings.dtype == object else strings
