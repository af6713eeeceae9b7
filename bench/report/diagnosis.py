"""The measured causes in words, each with its evidence and its remedy."""

from collections import defaultdict
from dataclasses import dataclass

from bench.analysis.choices import tried_by
from bench.analysis.diagnosis import Finding, SmallClass, findings, small_classes
from bench.analysis.remembering import remembered
from bench.analysis.tables import AnalysedRun, contenders, families
from bench.catalogue.metrics import METRICS
from bench.errors import some
from bench.report.formats import counted, quoted, score

MOST_NAMED = 4


@dataclass(frozen=True)
class Cause:
    kind: str
    claim: str
    evidence: str
    remedy: str


@remembered
def diagnose(results: AnalysedRun, dataset: str) -> list[Cause]:
    """Of the two models of the verdict. Empty where no measurement is clear."""
    two, kinds = contenders(results, dataset), families(results, dataset)
    found, causes = list(findings(results, dataset, two)), []
    for cause, family, words in (("dependent", "nb", _dependent), ("irrelevant", "knn", _irrelevant)):
        model = next((model for model in two if kinds[model] == family), None)
        for finding in (each for each in found if each.cause == cause and model):
            tried = tried_by(results, dataset, str(model))
            causes.append(words(finding, str(model) if tried and tried.is_blend else None))
    if halved := [each for each in found if each.cause == "few_samples"]:
        causes.append(_all_small(halved, results.manifest["datasets"][dataset]["sizes"]))
    if two and (small := small_classes(results, dataset, two)):
        causes.append(_some_small(small))
    return causes


def diagnosis_lines(results: AnalysedRun, dataset: str) -> list[str]:
    return [f"{each.claim} {each.evidence} {each.remedy}" for each in diagnose(results, dataset)]


def causes_across(results: AnalysedRun) -> str:
    """Which causes were found on which data sets."""
    places = defaultdict(list)
    for dataset in results.runs.dataset.unique():
        for kind in dict.fromkeys(cause.kind for cause in diagnose(results, dataset)):
            places[kind].append(dataset)
    found = "; ".join(f"{kind} in {some(datasets, MOST_NAMED)}" for kind, datasets in places.items())
    return found and f"The diagnosis finds {found}."


def _dependent(finding: Finding, searcher: str | None) -> Cause:
    """`searcher` is the family's best, if that tries remedies by itself."""
    effect = "make plain Naive Bayes overconfident" if finding.metric == "log_loss" else "hurt plain Naive Bayes"
    pairs = some((f"'{own}' with '{twin}'" for own, twin in finding.columns.items()), MOST_NAMED)
    repeats = "1 column moves" if len(finding.columns) == 1 else f"{len(finding.columns):,} columns move"
    evidence = f"Within the classes, {repeats} with another ({pairs}), so the same evidence counts again."
    remedy = f"{searcher} tries recipes that allow for them." if searcher else "Leave them out, or use auto_nb."
    return Cause("dependent columns", f"Dependent columns {effect}.", f"{evidence} {_experiment(finding)}", remedy)


def _irrelevant(finding: Finding, searcher: str | None) -> Cause:
    names = quoted(finding.columns, MOST_NAMED)
    idle = "1 column shows" if len(finding.columns) == 1 else f"{len(finding.columns):,} columns show"
    evidence = f"{idle} no link to the class ({names}), and their noise goes into every distance."
    remedy = f"{searcher} tries recipes that weigh them down." if searcher else "Leave them out, or use auto_knn."
    claim = "Irrelevant columns hurt plain KNN."
    return Cause("irrelevant columns", claim, f"{evidence} {_experiment(finding)}", remedy)


def _experiment(finding: Finding) -> str:
    change = f"from {score(finding.before)} to {score(finding.after)}"
    return f"Leaving them out takes the plain model's {METRICS[finding.metric].title} {change}, on inner folds."


def _all_small(halved: list[Finding], sizes: list[int]) -> Cause:
    changes = "; ".join(f"{each.model} from {score(each.after)} to {score(each.before)}" for each in halved)
    typical, metric = counted(sorted(sizes)[(len(sizes) - 1) // 2], "sample"), METRICS[halved[0].metric].title
    evidence = (
        f"Half the classes have {typical} or fewer, and with half the training rows the {metric} falls: {changes}."
    )
    claim = f"Too few samples per class hold back {' and '.join(each.model for each in halved)}."
    return Cause("too few samples", claim, evidence, "More samples should help, and may change the winner.")


def _some_small(small: list[SmallClass]) -> Cause:
    names = quoted((each.name for each in small), MOST_NAMED)
    found = some((f"{each.recall:.0%} of '{each.name}' ({counted(each.size, 'sample')})" for each in small), MOST_NAMED)
    evidence = f"Even the better model finds only {found}, against {small[0].usual_recall:.0%} of a larger class."
    claim = f"Too few samples in the {'class' if len(small) == 1 else 'classes'} {names}."
    return Cause("too few samples", claim, evidence, "Add samples there, or merge it with a similar class.")
