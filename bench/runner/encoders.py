"""Settle which weights a data set's models use, once and before any cell, so that every worker agrees."""

import re
import warnings
from collections.abc import Sequence
from functools import cache

from bench.data.dataset import Dataset
from bench.features.encoders.weights import TEXT_ENCODER, is_folder, library_versions, parts_of, pinned, short_name
from bench.pipeline.encoders import encoders_of, with_encoders
from bench.pipeline.recipe import Recipe
from bench.rows import spread_rows

LETTER = re.compile(r"[^\W\d_]")
LATIN = re.compile(r"[A-Za-zÀ-ɏḀ-ỿ]")
SAMPLED_TEXTS = 1000
SAMPLED_CHARACTERS = 500
NOTABLE_SHARE = 0.05
FOR_MANY_SCRIPTS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def encoders_for(recipe: Recipe, dataset: Dataset) -> list[str]:
    return encoders_of(recipe, dataset.kind) if dataset.has_images_or_text else []


def pin_encoders(
    recipes: dict[str, Recipe], dataset: Dataset, folders: Sequence[str], fetch: bool = True
) -> dict[str, Recipe]:
    """Without `fetch`, they are only checked as far as that needs no weights."""
    if not (encoders := [encoder for recipe in recipes.values() for encoder in encoders_for(recipe, dataset)]):
        return recipes
    library_versions()
    if any(parts_of(encoder)[0] == TEXT_ENCODER for encoder in encoders):
        _warn_of_other_scripts(dataset)
    pin = cache(lambda encoder: pinned(encoder, folders) if fetch else encoder)
    return {name: with_encoders(recipe, dataset.kind, pin) for name, recipe in recipes.items()}


def pin_as_scored(recipe: Recipe, dataset: Dataset, folders: Sequence[str], scored: Sequence[str]) -> Recipe:
    """The hub still has the revision that a run `scored`. A folder has only what it holds now."""
    on_hub = {source: encoder for encoder in scored if not is_folder(source := parts_of(encoder)[0])}
    if on_hub:
        recipe = with_encoders(recipe, dataset.kind, lambda encoder: on_hub.get(encoder, encoder))
    [recipe] = pin_encoders({"": recipe}, dataset, folders).values()
    for encoder in encoders_for(recipe, dataset) if scored else ():
        if parts_of(encoder)[1] not in (parts_of(each)[1] for each in scored):
            message = f"the encoder {short_name(encoder)} has changed since the run; the model uses it as it is now."
            warnings.warn(message, stacklevel=2)
    return recipe


def _warn_of_other_scripts(dataset: Dataset) -> None:
    rows = spread_rows(len(dataset), SAMPLED_TEXTS)
    columns = {"the texts": dataset.X[rows]} if dataset.kind == "text" else {}
    if dataset.kind == "table":
        names = (name for name, kind in dataset.schema.columns.items() if kind == "text")
        columns = {f"column '{name}'": dataset.X[name].iloc[rows].dropna() for name in names}
    for where, texts in columns.items():
        starts = [text[:SAMPLED_CHARACTERS] for text in texts]
        others = sum(2 * len(LATIN.findall(text)) < len(LETTER.findall(text)) for text in starts)
        if others > NOTABLE_SHARE * len(starts):
            warnings.warn(
                f"{others / len(starts):.0%} of {where} are not in the Latin script, and the default encoder knows "
                f"only English. Name one for your language, such as {FOR_MANY_SCRIPTS}.",
                stacklevel=2,
            )
