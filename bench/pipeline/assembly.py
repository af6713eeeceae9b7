"""Build a recipe's feature chain, adding only the steps without which the data could not reach the model."""

from bench.catalogue.factories import Prototype, instantiate
from bench.errors import Unsuitable
from bench.features.bins import Bins, OneHotBins
from bench.features.chain import Chain, Foreign, Transformer, Union
from bench.features.embed import Embed, EncodeEmbedded
from bench.features.encoders.weights import title_of
from bench.features.images import Flatten
from bench.features.library import declares_input, is_vectorizer
from bench.features.scale import Scale
from bench.features.tables import Encode, Uncategorise
from bench.features.text import Counts
from bench.pipeline.raw import step_prepares_samples
from bench.pipeline.recipe import Step, call_text

GIVEN = "given"  # in place of a kind: samples that go, as they are, to a step or model of the user's
TAKEN_AS_THEY_ARE = {"table": ("table", "bins"), "samples": ("table", "text", "images")}  # by what a model takes
BINS_FOR_COORDINATES = 32


def assemble(steps: tuple[Step, ...], kind: str, wanted: str = "numbers") -> Chain:
    """The unfitted steps from data of this kind to what a model `takes`."""
    chain, follows_object = Chain([], []), False
    for step in steps:
        if step.parts:
            parts, weights = [assemble(part, kind) for part in step.parts], step.params["weights"]
            texts = [f"{weight:g} × {' → '.join(part.labels)}" for part, weight in zip(parts, weights, strict=True)]
            chain.add(f"union({'; '.join(texts)})", Union(parts, list(weights)))
            kind = "numbers"
        else:
            if step_prepares_samples(step.source):
                hand_on(chain)
            transformer = _transformer(step, kind)
            if follows_object and transformer.takes == "text":
                kind = "text"  # the user's step must be one that cleans the text
            _add(chain, label_of(step.name, step.params, step.source), transformer, kind)
            kind = transformer.gives
        follows_object = step.source is not None
    if kind not in TAKEN_AS_THEY_ARE.get(wanted, ()):
        _add_default(chain, kind)
    return chain


def hand_on(chain: Chain) -> None:
    """Let a DataFrame that the last step makes keep its column names."""
    if chain.steps and isinstance(last := chain.steps[-1], Foreign):
        last.hands_on = True


def label_of(name: str, params: dict[str, object], source: object) -> str:
    """An object shows its own settings, and then those that the config changes."""
    if not isinstance(source, Prototype):
        return call_text(name, params)
    return f"{source!r} with {call_text('', params)}" if params else repr(source)


def _transformer(step: Step, kind: str) -> Transformer:
    made = instantiate(step.factory(), step.params)
    if isinstance(made, Transformer):
        return made
    if kind == GIVEN or (kind == "table" and step_prepares_samples(step.source)):
        return Foreign(step.name, made, kind)
    if declares_input(made):
        takes_text = is_vectorizer(made) or (kind == "text" and step_prepares_samples(step.source))
    else:
        takes_text = kind == "text"
    return Foreign(step.name, made, "text" if takes_text else "numbers")


def _add(chain: Chain, label: str, step: Transformer, kind: str) -> None:
    if isinstance(step, Counts) and kind == "table":
        chain.add(f"encode (median for missing numbers, one-hot categories, {label} for text)", Encode(step))
        return
    if isinstance(step, Embed):
        label = f"embed ({title_of(str(step.for_kind(kind).model))})"
        if kind == "table":
            chain.add(
                f"encode (median for missing numbers, one-hot categories, {label} for text)", EncodeEmbedded(step)
            )
            return
    if step.takes == "bins" and kind != "bins":
        _add(chain, f"bins(n_bins={BINS_FOR_COORDINATES})", Bins(BINS_FOR_COORDINATES), kind)
    elif step.takes == "columns" and kind == "table":
        label += " of all but text"
    elif step.takes in ("numbers", "columns"):
        _add_default(chain, kind)
    elif step.takes != kind:
        raise Unsuitable(f"{label} works on {step.takes}, but here it is given {kind}")
    if isinstance(step, Counts):
        unit = f"{step.tokens} words" if step.analyzer == "word" else f"{step.analyzer} n-grams"
        sizes = "" if max(step.ngram_range) == 1 else " ({} to {} long)".format(*step.ngram_range)
        chain.add(f"lower-cased {unit}{sizes}", step.cutter())
    if isinstance(step, Foreign) and step.takes == "table":
        add_plain_table(chain)
    if isinstance(step, Scale):
        for place in (place for place, earlier in enumerate(chain.steps) if isinstance(earlier, Encode)):
            step.earlier = Chain(chain.labels[place:], chain.steps[place:])
    chain.add(label, step)


def add_plain_table(chain: Chain) -> None:
    chain.add("the table as read", Uncategorise())


def _add_default(chain: Chain, kind: str) -> None:
    if kind == "images":
        chain.add("flatten pixels", Flatten())
    elif kind == "bins":
        chain.add("one-hot", OneHotBins())
    elif kind in ("text", "table"):
        _add(chain, "counts", Counts(), kind)
