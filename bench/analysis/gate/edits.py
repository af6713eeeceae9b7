"""How a data set differs from the baseline's."""

from collections.abc import Iterator
from dataclasses import dataclass

from bench.analysis.gate.findings import Finding
from bench.errors import some
from bench.results.records import DataRecord

ASSUMED_TURNOVER = 0.25  # where a baseline does not say which rows it had
NOTABLE_TURNOVER = 0.05
RELABELLED_SHARE = 0.05
LEAST_RELABELLED = 3
LEFT_OF_A_LOST_CLASS = 0.25
LEFT_OF_A_SHRUNK_CLASS = 0.8
LEAST_ROWS_TO_DWINDLE = 10


@dataclass(frozen=True)
class Edit:
    """`turnover` is the share of the samples that only one side has, and `relabelled` that of the others'."""

    before: DataRecord | None
    now: DataRecord
    turnover: float = ASSUMED_TURNOVER
    relabelled: float = 0.0
    is_relabelled: bool = False  # by too much to be a mere correction

    @property
    def words(self) -> str:
        if self.before is None:
            return ""
        old, new = (sum(record.sizes) for record in (self.before, self.now))
        parts = [f"{old:,} → {new:,} samples"] * bool(old and new and old != new)
        parts += [f"about {max(self.relabelled, 0.01):.0%} of the labels changed"] * bool(self.relabelled)
        parts += self._resized_classes(self.before)
        if gone := [f"'{name}'" for name in self.before.columns if self.now.columns and name not in self.now.columns]:
            parts.append(f"without the column {some(gone)}")
        if come := [
            f"'{name}'" for name in self.now.columns if self.before.columns and name not in self.before.columns
        ]:
            parts.append(f"with the new column {some(come)}")
        is_sketched = self.before.rows and self.now.rows and not gone and not come
        if is_sketched and self.turnover > abs(old - new) / (old + new) + NOTABLE_TURNOVER:
            parts.append(f"about {self.turnover:.0%} of the samples differ in some value")
        return ", ".join(parts)

    def _resized_classes(self, before: DataRecord) -> list[str]:
        """The one that has shrunk the most against the others, if by much."""
        old, new = (dict(zip(each.classes, each.sizes, strict=False)) for each in (before, self.now))
        growth = sum(new.values()) / max(1, sum(old.values()))
        left = {name: new[name] / (old[name] * growth) for name in old if name in new and old[name]}
        names = [name for name in sorted(left, key=left.__getitem__)[:1] if left[name] < LEFT_OF_A_SHRUNK_CLASS]
        return [f"class '{name}' {old[name]:,} → {new[name]:,}" for name in names]

    def findings(self, dataset: str) -> Iterator[Finding]:
        how = "means are held to the tolerance alone" if self.is_relabelled else "means are judged, allowing for chance"
        what = f"is not the baseline's{f' ({self.words})' * bool(self.words)}"
        yield Finding("changed", dataset, "", "data", f"{what}, so {how}; a new baseline makes the gate exact again")
        if self.before is None:
            return
        gone = [f"'{name}'" for name in self.before.classes if name not in self.now.classes]
        come = [f"'{name}'" for name in self.now.classes if name not in self.before.classes]
        if len(gone) > len(come):
            yield Finding("missing", dataset, "", "classes", f"no sample has the class {some(gone)} any more")
        elif come:
            instead = f" in place of {some(gone)}" * bool(gone)
            yield Finding("changed", dataset, "", "classes", f"there is now the class {some(come)}{instead}")
        old, new = (dict(zip(each.classes, each.sizes, strict=False)) for each in (self.before, self.now))
        shrinking = min(1, sum(new.values()) / max(1, sum(old.values())))
        for name in (name for name in old if name in new and old[name] * shrinking >= LEAST_ROWS_TO_DWINDLE):
            if new[name] < LEFT_OF_A_LOST_CLASS * old[name] * shrinking:
                detail = f"the class '{name}' has dwindled from {old[name]:,} samples to {new[name]:,}"
                yield Finding("missing", dataset, "", "classes", detail)


def edit_between(before: DataRecord | None, now: DataRecord) -> Edit:
    if before is None or not before.rows or not now.rows:
        return Edit(before, now)
    # Each side keeps the samples with the lowest checksums, so up to the lower end both are complete.
    end = min(max(before.rows), max(now.rows))
    old, new = ({key: name for key, name in each.rows.items() if key <= end} for each in (before, now))
    shared = old.keys() & new.keys()
    labels = [(old[key], new[key]) for key in shared if old[key] in now.classes and new[key] in before.classes]
    changed = sum(first != second for first, second in labels)
    is_relabelled = changed >= max(LEAST_RELABELLED, RELABELLED_SHARE * len(labels))
    return Edit(before, now, 1 - 2 * len(shared) / (len(old) + len(new)), changed / max(1, len(labels)), is_relabelled)
