"""Samples that models get wrong, stored with their text or a thumbnail so that reports need no data."""

from base64 import b64encode

import cv2
import numpy as np
import pandas as pd

from bench.data.dataset import Dataset
from bench.data.schema import WHITE

SHOWN = 12
THUMBNAIL_SIDE = 112


def worst_samples(name: str, dataset: Dataset, rows: np.ndarray, predicted: np.ndarray) -> pd.DataFrame:
    """`rows` and `predicted` list every prediction of every model on every split."""
    missed = predicted != dataset.y[rows]
    tested, wrong = np.bincount(rows), np.bincount(rows[missed], minlength=rows.max(initial=-1) + 1)
    worst = [row for row in np.lexsort((tested, -wrong))[:SHOWN] if wrong[row]]
    names = dataset.sample_names()
    return pd.DataFrame(
        {
            "dataset": name,
            "sample": str(names[row]),
            "true": dataset.classes[dataset.y[row]],
            "predicted": dataset.classes[np.bincount(predicted[missed & (rows == row)]).argmax()],
            "wrong": wrong[row],
            "tested": tested[row],
        }
        | _shown(dataset, row)
        for row in worst
    )


def with_previews(samples: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """The table, with the text or the image of each `sample`."""
    names = dataset.sample_names().astype(str)
    shown = [_shown(dataset, int(np.argmax(names == name))) for name in samples["sample"]]
    return samples.join(pd.DataFrame(shown, samples.index))


def _shown(dataset: Dataset, row: int) -> dict[str, str]:
    return {"text": dataset.preview(row), "image": _thumbnail(dataset, row) if dataset.kind == "images" else ""}


def _thumbnail(dataset: Dataset, row: int) -> str:
    """A PNG in base 64."""
    image = cv2.convertScaleAbs(dataset.X[row], alpha=WHITE / dataset.schema.white)
    if (shrink := THUMBNAIL_SIDE / max(image.shape[:2])) < 1:
        size = [max(1, round(side * shrink)) for side in image.shape[1::-1]]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return b64encode(cv2.imencode(".png", image)[1].tobytes()).decode()
