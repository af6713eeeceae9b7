"""The verdict on one data set in plain sentences: who wins, at what cost, and what to do next.

`bench.stats.verdicts` reaches the verdict. This only words it.
"""

from collections.abc import Iterator

import pandas as pd

from bench.console import shell_quoted
from bench.explain.diagnosis import diagnose
from bench.explain.disagreements import Disagreement
from bench.registry import PYTHON_DATA, REFERENCE
from bench.report.blocks import Block, Bullets, Chart, Group, Text
from bench.report.sections.cautions import Caution, Severity, caution_box, cautions_for
from bench.report.sections.decisions import who_knows_its_errors
from bench.report.sections.provenance import describe_setting
from bench.report.sections.scores import pearson_table, short_score_table, spread_chart
from bench.results.store import PHASES
from bench.stats.analysis import DatasetResults
from bench.stats.intervals import ALPHA
from bench.stats.verdicts import Pair, time_ratio
from bench.utils.wording import FAMILY_TITLES, counted, duration, p_text, score

# Two times differ notably only by both of these. A smaller gap would change the advice from one run to the next.
NOTABLE_FACTOR, NOTABLE_SECONDS = 1.2, 0.001
FAR_BEHIND = 0.02
PREMATURE = "Deal with the first caution and run again, before you choose a model."


def card(data: DatasetResults) -> Iterator[Block]:
    """Yield the card that opens a data set's part of the page."""
    cautions = cautions_for(data)
    advice, command = next_steps(data, cautions)
    claim = [
        Text(f"· {describe_setting(data.info)}", "muted", label=data.name),
        Text(headline(data), "headline"),
        Text(sentence(data), "sentence"),
    ]
    why = [f"{cause.claim} {cause.remedy}" for cause in diagnose(data)]
    if len(data.contenders) == 2:
        why.append(Disagreement(data).sentence)
    blocks = card_blocks(claim, spread_chart(data), [caution.text for caution in cautions], " ".join(why), advice)
    more = [*map(Text, details(data)), *(Text(decision, has_code=True) for decision in data.info.decisions)]
    if command:
        where = ", with this report's folder for FOLDER" if command.startswith("python") else ""
        more += [Text(f"To save the model{where}:"), Text(command, "recipe")]
    if more:
        blocks.append(Group(more, "more", "More on this verdict", is_open=False))
    yield Group(blocks, "card verdict", model=data.headline_pair.verdict if data.headline_pair else "")


def card_blocks(claim: list[Text], chart: Chart | None, cautions: list[str], why: str, advice: str) -> list[Block]:
    """Lay out a verdict's card, for one data set or for all of them."""
    blocks: list[Block] = [Group(claim, "claim")]
    if chart:
        blocks.append(Group([chart], "lead"))
    if cautions:
        blocks.append(caution_box(cautions))
    steps = [Text(why, label="Why.", has_code=True)] if why else []
    return [*blocks, Group([*steps, Text(advice, label="Next.", has_code=True)], "steps")]


def brief(data: DatasetResults) -> Iterator[Block]:
    """Yield what was decided on the way, the scores, the verdict and its cautions."""
    yield from map(Text, data.info.decisions)
    yield from filter(None, [short_score_table(data), pearson_table(data)])
    yield Text(sentence(data), "sentence")
    yield from map(Text, details(data))
    cautions, pair = cautions_for(data), data.headline_pair
    if pair and pair.verdict == "undecided" and next_steps(data, cautions)[1]:
        yield Text(model_to_use(data)[1])
    yield Bullets([caution.text for caution in cautions])


def headline(data: DatasetResults) -> str:
    """Give the verdict in two or three words."""
    pair = data.headline_pair
    if pair is None:
        return "Nothing to compare"
    if pair.verdict not in pair.models:
        return "A draw" if pair.verdict == "equivalent" else "No clear winner"
    return f"{FAMILY_TITLES[data.families[pair.verdict]] if data.family_pair else pair.verdict} wins"


def sentence(data: DatasetResults) -> str:
    """Give the verdict in one sentence, with its figures."""
    title = data.metric_spec.title
    if not data.best_first:
        return f"No model has a score for {title}."
    if data.headline_pair is None:
        return f"{data.best_first[0]} has {title} {score(data.ranked[data.metric].iloc[0])}, and no rival with a score."
    is_runner_up = not data.family_pair and len(data.best_first) > 2
    return _pair_sentence(data, data.headline_pair, ", the next best" if is_runner_up else "")


def details(data: DatasetResults) -> Iterator[str]:
    """Yield the sentences that put the verdict in context."""
    pair = data.headline_pair
    if pair and pair.p_value > pair.p_unadjusted and pair.verdict == "undecided":
        yield "The interval and p are widened, as these two were picked from several models by their test scores."
    if pair and pair.n_splits and pd.isna(pair.p_value):
        yield "No test is possible: that takes two groups among the test rows, or two splits."
    yield from _encoder_lines(data)
    if pd.notna(optimal := data.ranked.bayes_optimal_accuracy.max()):
        yield f"The true network scores {score(optimal)} on the same test rows: the Bayes-optimal accuracy."
    if pair is None:
        return
    yield from who_knows_its_errors(data)
    yield from _reference_line(data)
    leader = data.best_first[0]
    if leader not in data.contenders and data.families[leader] == "other":
        yield _pair_sentence(data, data.pair_among_all(leader, data.contenders[0]))


def _pair_sentence(data: DatasetResults, pair: Pair, remark: str = "") -> str:
    better = pair.verdict if pair.verdict in pair.models else min(pair.models, key=data.best_first.index)
    pair = pair.led_by(better)
    other, scores = pair.model_b, data.ranked[data.metric]
    figures = f"{data.metric_spec.title} {score(scores[better])} against {score(scores[other])}"
    if pd.notna(pair.p_value):
        if pair.n_splits < data.ranked.n_ok[[better, other]].max():
            figures += f", tested on the {counted(pair.n_splits, 'split')} that both finished"
        interval = f"95% interval {pair.low:+.3f} to {pair.high:+.3f}"
        figures += f" (difference {pair.difference + 0:+.3f}, {interval}, {p_text(pair.p_value)})"
    if pair.verdict == "equivalent":
        claim = f"{better} and {other} are equivalent within {data.run.info.config.margin:g}"
    elif pair.verdict != "undecided":
        claim = f"{better} beats {other}{remark}"
    elif round(pair.difference, 3) == 0:
        claim = f"{better} ties with {other}, so the data cannot tell them apart"
    else:
        claim = f"{better} leads {other}, but the data cannot tell them apart"
    return f"{claim}: {figures}; {better} is {_costs(data.ranked.loc[[better, other]])}."


def _costs(two: pd.DataFrame) -> str:
    """A model's last fit alone is no measure of its cost, so its features and its tuning count too."""
    training = _speed(*two[["tune_seconds", "features_seconds", "fit_seconds"]].sum(axis=1))
    predicting = _speed(*two.predict_seconds)
    phases = "to tune, prepare and fit" if two.tune_seconds.notna().any() else "to prepare and fit"
    if training == predicting == "about as fast":
        return f"{training} {phases}, and to predict"
    return f"{training} {phases}, and {predicting} to predict"


def _are_alike(*seconds: float) -> bool:
    return max(seconds) < max(NOTABLE_FACTOR * min(seconds), min(seconds) + NOTABLE_SECONDS)


def _speed(seconds: float, other_seconds: float) -> str:
    if _are_alike(seconds, other_seconds):
        return "about as fast"
    ratio = time_ratio(seconds, other_seconds)
    factor = max(ratio, 1 / ratio)
    decimals = 0 if factor >= 10 else 1
    return f"{factor:,.{decimals}f}x {'slower' if ratio > 1 else 'faster'}"


def _encoder_lines(data: DatasetResults) -> Iterator[str]:
    """Set each family's best with a pretrained encoder beside its best without."""

    def standing(model: str) -> str:
        seconds = data.ranked.loc[model, ["tune_seconds", *PHASES]].sum()
        return f"{score(data.ranked[data.metric][model])} in {duration(seconds)} a split ({model})"

    for family, title in FAMILY_TITLES.items():
        members = [model for model in data.best_first if data.families[model] == family]
        pretrained = [model for model in members if model in data.info.encoders]
        classic = [model for model in members if model not in pretrained]
        if pretrained and classic:
            yield f"{title} scores {standing(pretrained[0])} with an encoder, and {standing(classic[0])} without."


def _reference_line(data: DatasetResults) -> Iterator[str]:
    """Say whether either family is far behind the best reference model."""
    rivals = [model for model in data.contenders if data.families[model] in FAMILY_TITLES]
    references = [model for model in data.best_first if data.families[model] == REFERENCE]
    if not rivals or not references:
        return
    best, claims = references[0], []
    for model in rivals:
        pair = data.pair(best, model)
        if pair.lead >= FAR_BEHIND:
            how_sure = "is far" if pair.p_unadjusted < ALPHA else "may be chance"
            claims.append(f"{model} is {pair.lead:.3f} behind it, which {how_sure}")
    if not claims:
        claims = ["neither family is far behind it" if len(rivals) > 1 else f"{rivals[0]} is not far behind it"]
    yield f"The best reference model is {best}, at {score(data.ranked[data.metric][best])}: {'; '.join(claims)}."


def next_steps(data: DatasetResults, cautions: list[Caution]) -> tuple[str, str]:
    """Give the advice, and the command that saves the model which it names. If it names none, there is no command."""
    if is_premature(cautions) or not data.contenders:
        return PREMATURE, ""
    if data.families[leader := data.best_first[0]] == "trivial":
        return f"Use neither, as {leader} does as well without reading the data. Look for better features.", ""
    if is_hopeless(data, cautions):
        return "Look for better features, as neither does much better than the commonest class.", ""
    model, advice = model_to_use(data)
    return " ".join([advice, *_better_options(data)]), _train_command(data, model)


def is_premature(cautions: list[Caution]) -> bool:
    """Tell whether something must be mended before any model is chosen."""
    return any(caution.severity <= Severity.UNFINISHED for caution in cautions)


def is_hopeless(data: DatasetResults, cautions: list[Caution]) -> bool:
    """Tell whether both contenders are useless. That is judged by their labels, which a ranking metric looks past."""
    n_useless = sum(caution.severity == Severity.USELESS for caution in cautions)
    return data.metric_spec.needs == "labels" and n_useless == 2


def model_to_use(data: DatasetResults) -> tuple[str, str]:
    """Name the winner, or else the cheaper of the contenders, and say why."""
    pair = data.headline_pair
    if pair is None:
        return data.contenders[0], "Add auto_nb and auto_knn to `models`, to have something to compare."
    if pair.verdict in pair.models:
        return pair.verdict, f"Use {pair.verdict}."
    seconds = data.ranked.predict_seconds[data.contenders]
    model, reason = str(seconds.idxmin()), "predicts faster"
    if _are_alike(*seconds):
        model, reason = data.contenders[0], "scores at least as well, at about the same speed"
    if pair.verdict == "equivalent":
        return model, f"Either will do, so use {model}, which {reason}."
    if pd.isna(pair.p_value):
        return model, f"If the gap matters, test on more data; if not, use {model}, which {reason}."
    other = next(name for name in pair.models if name != model)
    pair = pair.led_by(model)
    worst, best = sorted(data.metric_spec.sign * end for end in (pair.low, pair.high))
    gaps = f"{model} may be up to {max(best, 0):.3f} better in {data.metric_spec.title} than {other}"
    gaps += f", or up to {max(-worst, 0):.3f} worse"
    return model, f"{gaps}. If you can bear that loss, use {model}, which {reason}; if not, test on more data."


def _better_options(data: DatasetResults) -> Iterator[str]:
    if (leader := data.best_first[0]) not in data.contenders:
        pair = data.pair(leader, data.contenders[0])
        if pair.lead >= FAR_BEHIND and pair.p_unadjusted < ALPHA:
            yield f"If any kind of model will do, {leader} is {pair.lead:.3f} better still."
    tuned = {data.families[model] for model in data.recipes if data.is_tuned(model)}
    untried = [f"auto_{family}" for family in FAMILY_TITLES if family not in tuned]
    if data.family_pair and untried:
        yield f"Fixed settings may undersell a family, so try {' and '.join(untried)} too."


def _train_command(data: DatasetResults, model: str) -> str:
    """A run's folder does not hold the user's Python objects, so those are trained in Python."""
    loaders = {entry.name: entry.loader for entry in data.run.info.config.datasets}
    choices = {"dataset": data.name, "model": model} if len(loaders) > 1 else {"model": model}
    if data.recipes[model].source or loaders[data.name] == PYTHON_DATA:
        return f"bench.train(results, {', '.join(f'{key}={value!r}' for key, value in choices.items())})"
    flags = " ".join(f"--{key} {shell_quoted(value)}" for key, value in choices.items())
    return f"python -m bench train FOLDER {flags} --out model.skops"
