"""The `embed` step. Saved models name its classes and their attributes."""

import warnings
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from bench.errors import Unsuitable
from bench.features.chain import Branches, Chain, Fork, Stored, Transformer
from bench.features.encoders.networks import network_for
from bench.features.encoders.weights import default_encoder, library_versions, title_of
from bench.features.tables import Encode, text_columns

ENCODING = 1  # raise it when the same weights would give a sample another vector
BATCHES = {"images": 32, "text": 256}  # what an interruption loses


class Embed(Transformer):
    """The vectors of a pretrained encoder: a name on the Hugging Face hub, or a folder."""

    takes = "text"
    costly = True
    is_encoder = True

    def __init__(self, model: Annotated[str, Field(min_length=1)] | None = None) -> None:
        self.model = model

    def for_kind(self, kind: str) -> Self:
        if kind not in ("images", "text", "table"):
            raise Unsuitable(f"embed works on images and text, but here it is given {kind}")
        self.takes, self.model = kind, self.model or default_encoder(kind)
        return self

    def transform(self, X: Any) -> Any:
        return self.through(lambda step, samples: (step.transform(samples), 0), X)[0]

    def through(self, stored: Stored, X: Any) -> tuple[Any, float]:
        """Of a table, a branch for each column of text."""
        if self.takes == "images":
            values, seconds = stored(Encoder(str(self.model), "images"), X)
            return np.ascontiguousarray(values[:, :-1]), seconds
        if self.takes == "text":
            return self._of_texts(stored, X)
        if not (names := text_columns(X)):
            raise Unsuitable("embed needs a column of text; name one under the data set's `text`")
        vectors, seconds = self._of_texts(stored, X[names].fillna("").to_numpy(dtype=object).T.ravel())
        return Branches(tuple(np.split(vectors, len(names)))), seconds

    def _of_texts(self, stored: Stored, texts: np.ndarray) -> tuple[np.ndarray, float]:
        order = np.argsort(list(map(len, texts)), kind="stable")  # a batch is padded to its longest text
        values, seconds = stored(Encoder(str(self.model), "text"), texts[order])
        if cut := np.count_nonzero(values[:, -1]):
            message = f"{cut:,} of {len(texts):,} texts are longer than the encoder reads, so only their start counts"
            warnings.warn(message, stacklevel=2)
        return values[np.argsort(order), :-1], seconds


class Encoder(Transformer):
    """What the store keeps for `Embed`: each sample's vector, and last whether it was cut short."""

    costly = True

    def __init__(self, model: str, takes: str) -> None:
        self.model, self.takes, self.batch = model, takes, BATCHES[takes]
        self.activity = f"Encoding {'texts' if takes == 'text' else takes} with {title_of(model)}"

    def identity(self) -> Any:
        """Encoding is too dear to repeat whenever this project or numpy is upgraded."""
        return ENCODING, self.model.rpartition("@")[2], self.takes, library_versions()

    def warm_up(self) -> None:
        network_for(self.model, self.takes)

    def transform(self, X: Any) -> np.ndarray:
        network = network_for(self.model, self.takes)
        return np.column_stack([network.encode(X), network.are_cut(X)]).astype(np.float32)


class Dimensions(Transformer):
    """Stands where `Encode` would count a column's words."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.terms = [f"x{number}" for number in range(X.shape[1])]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return X


class EncodeEmbedded(Encode):
    """A table as numbers, with vectors for its text."""

    def __init__(self, embed: Embed) -> None:
        self.embed, self.counts = embed, Dimensions()

    def _cutter(self) -> Fork:
        return Fork([Chain([], []), Chain(["embed"], [self.embed])])


def embed_steps(chain: Chain) -> list[Embed]:
    """Those that run before any learning, which are all but the ones behind a step of the user's."""
    return [step for step in chain.divide()[0].walk() if isinstance(step, Embed)]
