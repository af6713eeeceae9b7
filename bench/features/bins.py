"""The `bins` step, which hands a table's levels to the table models and to `coordinates`."""

from functools import partial
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse

from bench.errors import Unsuitable
from bench.features.chain import Transformer
from bench.features.tables import text_columns
from bench.models.bins import Binned, default_cuts, learn_marks


class Bins(Transformer):
    """Cuts numbers into `n_bins` equally full bins, or else by the MDL rule. Text columns are left out.

    Categories stay as they are, and so do the numbers of a column that has at most ten different ones.
    """

    takes = "columns"
    gives = "bins"
    learns = True
    columns: list[str] | None = None  # of a table

    def __init__(self, n_bins: Annotated[int, Field(ge=2, le=1000)] | None = None) -> None:
        self.n_bins, self.reads_labels = n_bins, n_bins is None

    def fit(self, X: Any, y: np.ndarray) -> Self:
        if sparse.issparse(X):
            raise Unsuitable("`bins` and `coordinates` cannot take sparse features such as word counts")
        if isinstance(X, pd.DataFrame):
            self.columns = list(X.columns.drop(text_columns(X)))
            if not self.columns:
                raise Unsuitable("`bins` and `coordinates` need a column of numbers or categories")
        self.marks = learn_marks(self._picked(X), y, partial(default_cuts, n_bins=self.n_bins))
        return self

    def _picked(self, X: Any) -> Any:
        return X if self.columns is None or len(self.columns) == X.shape[1] else X[self.columns]

    def transform(self, X: Any) -> Binned:
        return Binned.of(self._picked(X), self.marks)

    def names(self, given: list[str] | None) -> list[str] | None:
        return self.columns or given


class OneHotBins(Transformer):
    """A column for each level, for a model or step that takes numbers."""

    takes = "bins"
    learns = True  # only the columns' sizes, for their names
    reads_labels = False

    def fit(self, X: Binned, y: np.ndarray) -> Self:
        self.sizes = X.sizes
        return self

    def names(self, given: list[str] | None) -> list[str]:
        columns = given or [f"x{column}" for column in range(len(self.sizes))]
        return [
            f"{name} in bin {level + 1}"
            for name, size in zip(columns, self.sizes, strict=True)
            for level in range(size)
        ]

    def transform(self, X: Binned) -> sparse.csr_array:
        n_rows, width = X.shape
        ones = (np.ones(X.levels.size), X.numbered.ravel(), np.arange(n_rows + 1) * width)
        return sparse.csr_array(ones, (n_rows, X.sizes.sum()))
