"""The regression check as text: for the terminal, as `regression.md`, and as `junit.xml`."""

from collections import Counter, defaultdict
from xml.etree import ElementTree

from bench.analysis.regression import Finding
from bench.console import visible
from bench.report.formats import markdown_table

SHOWN_FOR_A_MODEL = 3
COUNTS = {
    "regression": "regressed",
    "missing": "missing",
    "failed": "failed",
    "slower": "slower",
    "improvement": "improved",
    "new": "new",
    "same": "unchanged",
}


def headline(findings: list[Finding]) -> str:
    counts = Counter[str](finding.kind for finding in findings)
    tally = ", ".join(f"{counts[kind]:,} {word}" for kind, word in COUNTS.items() if kind in counts)
    return f"Regression check {'FAILED' if any(finding.fails for finding in findings) else 'passed'}: {tally}"


def _place(finding: Finding) -> str:
    return ", ".join(filter(None, [finding.dataset, finding.model, finding.subject]))


def terminal_text(findings: list[Finding]) -> str:
    groups = defaultdict(list)
    for finding in (finding for finding in findings if finding.kind != "same"):
        groups[finding.kind, finding.dataset, finding.model].append(finding)
    lines = [headline(findings)]
    for group in groups.values():
        lines += [f"  {each.kind}: {_place(each)}: {each.detail}" for each in group[:SHOWN_FOR_A_MODEL]]
        if len(group) > SHOWN_FOR_A_MODEL:
            lines.append(f"    and {len(group) - SHOWN_FOR_A_MODEL:,} more like it, in regression.md")
    return visible("\n".join(lines))


def regression_markdown(findings: list[Finding], tolerances: dict[str, float]) -> str:
    rows = [[f.kind, f.dataset, f.model, f.subject, f.detail] for f in findings if f.kind != "same"]
    table = markdown_table(["finding", "data set", "model", "where", "detail"], rows) + "\n\n" if rows else ""
    allowed = ", ".join(f"{metric} {tolerance:g}" for metric, tolerance in tolerances.items())
    return f"# {headline(findings)}\n\n{table}Tolerance for each cell: {allowed}.\n"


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
