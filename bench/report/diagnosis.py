"""The measured causes in words, each with its evidence and its remedy."""

from collections import defaultdict
from dataclasses import dataclass

from bench.analysis.choices import tried_by
from bench.analysis.diagnosis import Finding, SmallClass, findings, relied_on, small_classes
from bench.analysis.remembering import remembered
from bench.analysis.tables import AnalysedRun, contenders, families
from bench.catalogue.metrics import METRICS
from bench.errors import some
from bench.report.formats import counted, quoted, score

MOST_NAMED = 4
SURE = 3  # standard errors; of many idle columns, one or two pass at 2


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
            causes.append(words(finding, results, dataset, str(model)))
    if halved := [each for each in found if each.cause == "few_samples"]:
        causes.append(_all_small(halved, results.manifest["datasets"][dataset]["sizes"]))
    if two and (small := small_classes(results, dataset, two)):
        causes.append(_some_small(small))
    return causes


def diagnosis_lines(results: AnalysedRun, dataset: str) -> list[str]:
    return [f"{each.claim} {each.evidence} {each.remedy}" for each in diagnose(results, dataset)]


def causes_across(results: AnalysedRun) -> str:
    """How far apart the families usually are, and which causes were found on which data sets."""
    places = defaultdict(list)
    for dataset in results.runs.dataset.unique():
        for kind in dict.fromkeys(cause.kind for cause in diagnose(results, dataset)):
            places[kind].append(dataset)
    found = "; ".join(f"{kind} in {some(datasets, MOST_NAMED)}" for kind, datasets in places.items())
    gaps = results.verdicts.difference.dropna().abs()
    usual = [f"On a typical data set, the two families are {gaps.median():.3f} apart."] if len(gaps) > 1 else []
    return " ".join(usual + [f"The diagnosis finds {found}."] * bool(found))


def _dependent(finding: Finding, results: AnalysedRun, dataset: str, model: str) -> Cause:
    pairs = some((f"'{own}' repeats '{twin}'" for own, twin in finding.columns.items()), MOST_NAMED)
    repeats = "1 column moves" if len(finding.columns) == 1 else f"{len(finding.columns):,} columns move"
    evidence = f"Within the classes, {repeats} with another ({pairs}), so the same evidence counts again."
    evidence += f" {_experiment(finding, 'Naive Bayes on five bins')}"
    effect, advice = "hurt plain Naive Bayes", "Try without the repeats, or use auto_nb."
    if finding.metric == "log_loss":
        effect, advice = "make plain Naive Bayes overconfident", "If you use its probabilities, set `calibrate: true`."
    remedy = _no_need(finding, results, dataset, model) or advice
    return Cause("dependent columns", f"Dependent columns {effect}.", evidence, remedy)


def _irrelevant(finding: Finding, results: AnalysedRun, dataset: str, model: str) -> Cause:
    """A column may matter only together with another, which the experiment cannot see but a model may."""
    tables = [relied_on(results, dataset, each) for each in contenders(results, dataset)]
    needed = {
        name for table in tables for name in table.index[table.fall > SURE * table.error] if name in finding.columns
    }
    names = quoted(sorted(finding.columns, key=needed.__contains__), MOST_NAMED)
    idle = "1 column has" if len(finding.columns) == 1 else f"{len(finding.columns):,} columns have"
    evidence = f"Taken alone, {idle} no link to the class ({names}), and noise goes into every distance."
    evidence += f" {_experiment(finding, '5-NN')}"
    spared = f" Keep {quoted(sorted(needed))}, which a model relies on all the same." * bool(needed)
    remedy = _no_need(finding, results, dataset, model) or f"Try without the irrelevant ones, or use auto_knn.{spared}"
    return Cause("irrelevant columns", "Irrelevant columns hurt plain KNN.", evidence, remedy)


def _no_need(finding: Finding, results: AnalysedRun, dataset: str, model: str) -> str:
    """Why the run's own model may need no remedy, if there is a reason."""
    if (tried := tried_by(results, dataset, model)) and tried.is_blend:
        return f"{model} tries recipes that allow for them."
    own, spec = results.summary.set_index(["dataset", "model"])[finding.metric][dataset, model], METRICS[finding.metric]
    is_unhurt = spec.sign * (own - finding.after) >= 0
    return f"{model} has {spec.title} {score(own)} as it is, so it may gain little without them." * bool(is_unhurt)


def _experiment(finding: Finding, model: str) -> str:
    change = f"from {score(finding.before)} to {score(finding.after)}"
    return f"Without them, a stand-in {model} goes {change} in {METRICS[finding.metric].title}, on inner folds."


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
    found = some((f"{each.recall:.0%} of '{each.name}' ({each.training:,} to train on)" for each in small), MOST_NAMED)
    evidence = f"Even the better model finds only {found}, against {small[0].usual_recall:.0%} of a larger class."
    claim = f"Too few samples in the {'class' if len(small) == 1 else 'classes'} {names}."
    return Cause("too few samples", claim, evidence, "More samples may help, unless it looks just like another class.")
