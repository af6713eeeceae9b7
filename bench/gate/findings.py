"""What the gate reports."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

import pandas as pd

from bench.utils.wording import NOTHING, markdown, markdown_table, visible

FindingKind = Literal["regression", "missing", "failed", "slower", "improvement", "new", "changed", "advisory", "same"]
FAILING = ("regression", "missing", "failed", "slower")


@dataclass(frozen=True)
class Finding:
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
class Outline:
    """A model's part of the check in one line: its gravest finding, and the means of the score that this is about."""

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
    findings: list[Finding]  # failures first
    outlines: list[Outline]
    tolerances: dict[str, float]

    @property
    def fails(self) -> bool:
        return any(finding.fails for finding in self.findings)


# JOINED: The regression check as text: for the terminal, as `regression.md`, and as `junit.xml`.

SHOWN_FOR_A_MODEL = 3
COUNTS = {
    "regression": "regressed",
    "missing": "missing",
    "failed": "failed",
    "slower": "slower",
    "improvement": "improved",
    "new": "new",
    "chance": "within chance",
    "same": "unchanged",
}


def headline(findings: list[Finding]) -> str:
    counts = Counter("chance" if finding.by_chance else finding.kind for finding in findings)
    tally = ", ".join(f"{counts[kind]:,} {word}" for kind, word in COUNTS.items() if kind in counts)
    return f"Regression check {'FAILED' if any(finding.fails for finding in findings) else 'passed'}: {tally}"


def _place(finding: Finding) -> str:
    return ", ".join(filter(None, [finding.dataset, finding.model, finding.subject]))


def _figure(value: float) -> str:
    return NOTHING if pd.isna(value) else f"{value:.4f}"


def _result(outline: Outline) -> str:
    if outline.by_chance:
        return COUNTS["chance"]
    return "within tolerance" if outline.kind == "same" and outline.cause else COUNTS[outline.kind]


def terminal_text(check: Check) -> str:
    lines, groups = [headline(check.findings)], defaultdict(list)
    for each in (outline for outline in check.outlines if outline.cause):
        moved = f"{each.score} {_figure(each.before)} → {_figure(each.after)}"
        lines.append(f"  {each.dataset}, {each.model}: {moved}, {_result(each)}. Likely cause: {each.cause}")
    for finding in (finding for finding in check.findings if finding.kind != "same"):
        groups[finding.kind, finding.dataset, finding.model].append(finding)
    for group in groups.values():
        lines += [f"  {each.kind}: {_place(each)}: {each.detail}" for each in group[:SHOWN_FOR_A_MODEL]]
        if len(group) > SHOWN_FOR_A_MODEL:
            lines.append(f"    and {len(group) - SHOWN_FOR_A_MODEL:,} more like it, in regression.md")
    return visible("\n".join(lines))


def regression_markdown(check: Check) -> str:
    """For a reviewer: a line for each model, and the cells last. A failure of no single model comes first."""
    outlines = [
        [each.dataset, each.model, each.score, _figure(each.before), _figure(each.after), _result(each), each.cause]
        for each in check.outlines
    ]
    parts = [f"# {headline(check.findings)}", _general([f for f in check.findings if f.fails])]
    parts.append(markdown_table(["data set", "model", "score", "before", "after", "result", "likely cause"], outlines))
    parts.append(_general([f for f in check.findings if not f.fails]))
    edited = {finding.dataset for finding in check.findings if finding.subject == "data"}
    shown = [f for f in check.findings if f.model and (f.kind != "same" or f.dataset in edited)]
    if rows := [[f.kind, f.dataset, f.model, f.subject, f.detail.replace("`", "")] for f in shown]:
        parts += ["## Cells", markdown_table(["finding", "data set", "model", "where", "detail"], rows)]
    parts.append(f"Tolerance: {', '.join(f'{name} {value:g}' for name, value in check.tolerances.items())}.")
    return "\n\n".join(filter(None, parts)) + "\n"


def _general(findings: list[Finding]) -> str:
    lines = (f"{each.kind}: {_place(each)}: {each.detail}.".replace("`", "") for each in findings if not each.model)
    return "\n".join(f"- {markdown(line)}" for line in lines)


def junit_xml(findings: list[Finding]) -> bytes:
    """One test case for each cell, time or data set that has a finding."""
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
