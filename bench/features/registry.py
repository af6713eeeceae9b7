"""The steps that a config can name."""

from typing import Any

from bench.errors import UserError, suggest
from bench.imports import import_object, is_import_path

STEPS = {
    "scale": "sklearn.preprocessing.StandardScaler",
    "pca": "sklearn.decomposition.PCA",
    "lda": "sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
    "select": "bench.features.selection.Select",
    "color_histogram": "bench.features.images.ColorHistogram",
    "hog": "bench.features.images.Hog",
    "counts": "bench.features.text.Counts",
    "tfidf": "bench.features.text.Tfidf",
}


def step_factory(name: str) -> Any:
    if name not in STEPS and not is_import_path(name):
        raise UserError(f"there is no feature step '{name}'. {suggest(name, [*STEPS, 'union'])}")
    found = import_object(STEPS.get(name, name))
    if isinstance(found, type) and not hasattr(found, "transform"):
        raise UserError(f"'{name}' is not a transformer: it needs `fit` and `transform` methods.")
    return found
