"""Build a recipe's feature chain, adding only the steps without which the data could not reach the model."""

from typing import Any

from bench.errors import Unsuitable
from bench.features.chain import Chain, Foreign, Transformer, Union, input_tags
from bench.features.images import Flatten
from bench.features.registry import step_factory
from bench.features.tables import Encode
from bench.features.text import Counts
from bench.models.tabular import TableNB
from bench.pipeline.estimators import instantiate, resolve_model
from bench.pipeline.recipe import Recipe, Step, call_text


def build_chain(recipe: Recipe, kind: str) -> Chain:
    """The unfitted steps from data of this kind (images, text, table or numbers) to the model's input."""
    factory = resolve_model(recipe.model, recipe.params, recipe.engine).factory
    if kind == "table" and not recipe.steps and isinstance(factory, type) and issubclass(factory, TableNB):
        return Chain([], [])
    return _to_numbers(recipe.steps, kind)


def describe(recipe: Recipe, kind: str) -> list[str]:
    """Every step and the model, in words."""
    try:
        steps = build_chain(recipe, kind).labels
    except Unsuitable:
        steps = [step.name for step in recipe.steps]
    tuned = f", tuned over {call_text('', recipe.grid)}" if recipe.grid else ""
    return [*steps, call_text(recipe.model, recipe.params) + tuned]


def _to_numbers(steps: tuple[Step, ...], kind: str) -> Chain:
    chain = Chain([], [])
    for step in steps:
        if step.parts:
            parts, weights = [_to_numbers(part, kind) for part in step.parts], step.params["weights"]
            texts = [f"{weight:g} × {' → '.join(part.labels)}" for part, weight in zip(parts, weights, strict=True)]
            chain.add(f"union({'; '.join(texts)})", Union(parts, list(weights)))
        else:
            _add(chain, call_text(step.name, step.params), _transformer(step, kind), kind)
        kind = "numbers"
    _add_default(chain, kind)
    return chain


def _transformer(step: Step, kind: str) -> Transformer:
    made: Any = instantiate(step_factory(step.name), step.params)
    if isinstance(made, Transformer):
        return made
    tags = input_tags(made)
    takes_text = kind == "text" if tags is None else tags.string and not tags.two_d_array
    return Foreign(step.name, made, "text" if takes_text else "numbers")


def _add(chain: Chain, label: str, step: Transformer, kind: str) -> None:
    if isinstance(step, Counts) and kind == "table":
        chain.add(f"encode (median for missing numbers, one-hot categories, {label} for text)", Encode(step))
        return
    if step.takes == "numbers":
        _add_default(chain, kind)
    elif step.takes != kind:
        raise Unsuitable(f"{label} works on {step.takes}, but here it is given {kind}")
    if isinstance(step, Counts):
        unit = f"{step.tokens} words" if step.analyzer == "word" else f"{step.analyzer} n-grams"
        sizes = "" if max(step.ngram_range) == 1 else " ({} to {} long)".format(*step.ngram_range)
        chain.add(f"lower-cased {unit}{sizes}", step.cutter())
    chain.add(label, step)


def _add_default(chain: Chain, kind: str) -> None:
    if kind == "images":
        chain.add("flatten pixels", Flatten())
    elif kind in ("text", "table"):
        _add(chain, "counts", Counts(tokens="ascii"), kind)
