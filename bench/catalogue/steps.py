"""The feature steps. Our own declare on their classes what they take and whether they learn; see `Transformer`."""

from typing import Any

from bench.errors import UserError, suggest
from bench.imports import import_object, is_import_path

STEPS = {
    "scale": "bench.features.scale.Scale",
    "pca": "sklearn.decomposition.PCA",
    "lda": "sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
    "select": "bench.features.selection.Select",
    "fast_pca": "bench.features.projections.Principal",
    "shrunk_lda": "bench.features.projections.Discriminants",
    "nca": "bench.features.nca.NCA",
    "columns": "bench.features.tables.Columns",
    "text_column": "bench.features.tables.TextColumn",
    "bins": "bench.features.bins.Bins",
    "coordinates": "bench.features.coordinates.Coordinates",
    "thumbnail": "bench.features.images.Thumbnail",
    "color_histogram": "bench.features.images.ColorHistogram",
    "hog": "bench.features.images.Hog",
    "embed": "bench.features.embed.Embed",
    "counts": "bench.features.text.Counts",
    "tfidf": "bench.features.text.Tfidf",
    "term_weights": "bench.features.term_weights.TermWeights",
}


def step_factory(name: str, source: Any = None) -> Any:
    """What makes the step: a built-in by name, an import path, or the user's own `source`."""
    if source is None and name not in STEPS and not is_import_path(name):
        raise UserError(f"there is no feature step '{name}'. {suggest(name, [*STEPS, 'union'])}")
    found = import_object(STEPS.get(name, name)) if source is None else source
    if isinstance(found, type) and not hasattr(found, "transform"):
        raise UserError(f"'{name}' is not a transformer: it needs `fit` and `transform` methods.")
    return found
