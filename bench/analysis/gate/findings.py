"""What the gate reports."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["regression", "missing", "failed", "slower", "improvement", "new", "changed", "advisory", "same"]
FAILING = ("regression", "missing", "failed", "slower")


@dataclass(frozen=True)
class Finding:
    kind: Kind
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

    kind: Kind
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
