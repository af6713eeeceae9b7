"""What a regression check finds, and its text: for the terminal, as `regression.md`, and as `junit.xml`."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

import pandas as pd

from bench.utils.wording import NOTHING, markdown, markdown_table, visible

FindingKind = Literal["regression", "missing", "failed", "slower", "improvement", "new", "changed", "advisory", "same"]
FAILING = ("regression", "missing", "failed", "slower")
TALLIED = (*FAILING, "improvement", "new", "chance", "same")
WORDING = {"regression": "regressed", "improvement": "improved", "chance": "within chance", "same": "unchanged"}
SHOWN_FOR_A_MODEL = 3


@dataclass(frozen=True)
class Finding:
    """The result of one comparison with the baseline. `dataset` and `model` are empty if it is about them all."""

    kind: FindingKind
    dataset: str
    model: str
    subject: str  # a cell, the splits together, a time, or the data
    detail: str
    score: str = ""  # the one that moved
    by_chance: bool = False  # it counts as the same only for the allowance for chance

    @property
    def fails(self) -> bool:
        return self.kind in FAILING


@dataclass(frozen=True)
class ModelSummary:
    """A model's part of the check in one line: its worst finding, and the means of the score that this is about."""

    kind: FindingKind
    dataset: str
    model: str
    score: str
    before: float
    after: float
    cause: str
    by_chance: bool


@dataclass(frozen=True)
class Check:
    """The outcome of comparing a run with a baseline."""

    findings: list[Finding]  # failures first
    summaries: list[ModelSummary]
    tolerances: dict[str, float]

    @property
    def fails(self) -> bool:
        return any(finding.fails for finding in self.findings)


def headline(findings: list[Finding]) -> str:
    """Say whether the check passed, and count its findings by kind."""
    counts = Counter("chance" if finding.by_chance else finding.kind for finding in findings)
    tally = ", ".join(f"{counts[kind]:,} {WORDING.get(kind, kind)}" for kind in TALLIED if kind in counts)
    return f"Regression check {'FAILED' if any(finding.fails for finding in findings) else 'passed'}: {tally}"


def _line(finding: Finding) -> str:
    place = ", ".join(filter(None, [finding.dataset, finding.model, finding.subject]))
    return f"{finding.kind}: {place}: {finding.detail}"


def _figure(value: float) -> str:
    return NOTHING if pd.isna(value) else f"{value:.4f}"


def _result(summary: ModelSummary) -> str:
    if summary.by_chance:
        return WORDING["chance"]
    return "within tolerance" if summary.kind == "same" and summary.cause else WORDING.get(summary.kind, summary.kind)


def terminal_text(check: Check) -> str:
    """Word the check for the terminal: each model that moved, with the likely cause, and its first few findings."""
    lines = [headline(check.findings)]
    for row in check.summaries:
        if row.cause:
            moved = f"{row.score} {_figure(row.before)} → {_figure(row.after)}"
            lines.append(f"  {row.dataset}, {row.model}: {moved}, {_result(row)}. Likely cause: {row.cause}")
    groups = defaultdict(list)
    for finding in check.findings:
        if finding.kind != "same":
            groups[finding.kind, finding.dataset, finding.model].append(finding)
    for group in groups.values():
        lines += [f"  {_line(finding)}" for finding in group[:SHOWN_FOR_A_MODEL]]
        if len(group) > SHOWN_FOR_A_MODEL:
            lines.append(f"    and {len(group) - SHOWN_FOR_A_MODEL:,} more like it, in regression.md")
    return visible("\n".join(lines))


def regression_markdown(check: Check) -> str:
    """Word the check for a reviewer: failures of no single model, then a line for each model, and the cells last."""
    summaries = [
        [row.dataset, row.model, row.score, _figure(row.before), _figure(row.after), _result(row), row.cause]
        for row in check.summaries
    ]
    parts = [f"# {headline(check.findings)}", _bullets([f for f in check.findings if f.fails and not f.model])]
    parts.append(markdown_table(["data set", "model", "score", "before", "after", "result", "likely cause"], summaries))
    parts.append(_bullets([f for f in check.findings if not f.fails and not f.model]))
    edited = {finding.dataset for finding in check.findings if finding.subject == "data"}
    shown = [f for f in check.findings if f.model and (f.kind != "same" or f.dataset in edited)]
    if rows := [[f.kind, f.dataset, f.model, f.subject, f.detail.replace("`", "")] for f in shown]:
        parts += ["## Cells", markdown_table(["finding", "data set", "model", "where", "detail"], rows)]
    parts.append(f"Tolerance: {', '.join(f'{name} {value:g}' for name, value in check.tolerances.items())}.")
    return "\n\n".join(filter(None, parts)) + "\n"


def _bullets(findings: list[Finding]) -> str:
    lines = (f"{_line(finding)}.".replace("`", "") for finding in findings)
    return "\n".join(f"- {markdown(line)}" for line in lines)


def junit_xml(findings: list[Finding]) -> bytes:
    """Make a JUnit report for CI, with a test case for each cell, time or data set that has a finding."""
    cases = defaultdict(list)
    for finding in findings:
        cases[".".join(filter(None, [finding.dataset, finding.model])), finding.subject].append(finding)
    failures = sum(any(finding.fails for finding in case) for case in cases.values())
    totals = {"name": "nbknn-bench", "tests": str(len(cases)), "failures": str(failures), "errors": "0"}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals)
    for (owner, subject), case in cases.items():
        element = ElementTree.SubElement(suite, "testcase", classname=visible(owner or "run"), name=subject)
        text = visible("\n".join(f"{finding.kind}: {finding.detail}" for finding in case))
        if failed := [finding for finding in case if finding.fails]:
            attributes = {"type": failed[0].kind, "message": visible(failed[0].detail)}
            ElementTree.SubElement(element, "failure", attributes).text = text
        else:
            ElementTree.SubElement(element, "system-out").text = text
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
