"""One random table, written in a random way."""

import csv
import io
from dataclasses import dataclass

import numpy as np
import pandas as pd
from hypothesis import strategies as st

DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d", "%d-%b-%y"]
WORDS = ["café", 'say "so"', "one, two", "semi;colon", "naïve", "plain", "a|b", "très", "déjà"]


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    decimal_comma: bool
    grouped: bool
    quote_all: bool
    date: str
    blank: str
    newline: str
    encoding: str
    header: bool
    title: bool
    label_first: bool

    def number(self, value):
        text = f"{value:,.2f}" if self.grouped else repr(value)
        return text.translate(str.maketrans(",.", ".,")) if self.decimal_comma else text

    def lines(self, frame):
        """The lines above the rows, and each row's."""
        cells = frame.astype(object).assign(
            amount=frame.amount.map(self.number), count=frame["count"].map("{:.0f}".format)
        )
        cells["day"] = pd.to_datetime(frame.day, unit="D").dt.strftime(self.date)
        cells = cells.mask(frame.isna(), self.blank or "?" * (self.delimiter == " "))
        cells = cells[["label", *frame.columns[:-1]]] if self.label_first else cells
        head = ["Exported table" * 1 + self.newline] * (self.title and self.header)
        return head + [self._line(cells.columns)] * self.header, [self._line(row) for row in cells.to_numpy()]

    def _line(self, cells):
        quoting, line = csv.QUOTE_ALL if self.quote_all else csv.QUOTE_MINIMAL, io.StringIO()
        csv.writer(line, delimiter=self.delimiter, quoting=quoting, lineterminator=self.newline).writerow(cells)
        return line.getvalue()

    def content(self, frame):
        head, rows = self.lines(frame)
        return "".join(head + rows).encode(self.encoding)

    @property
    def label(self):
        return ("label",) if self.header else (f"column_{1 if self.label_first else 6}",)


DIALECTS = st.builds(
    Dialect,
    delimiter=st.sampled_from(",;\t| "),
    date=st.sampled_from(DATES),
    blank=st.sampled_from(["", "?", "NA", "NaN"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)


def random_table(seed, n=40):
    """As the loader should give it, with the label last. Dates are days since 1970."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "amount": (rng.normal(size=n) * 3000).round(2),
            "count": rng.integers(0, 9, n).astype(float),
            "day": rng.integers(15_000, 20_000, n).astype(float),
            "colour": pd.Series(rng.choice(["dark red", "blue", "grün"], n), dtype="str"),
            "note": pd.Series([" ".join(rng.choice(WORDS, 4)) for _ in range(n)], dtype="str"),
        }
    )
    for name in ("amount", "count", "day", "colour"):
        frame[name] = frame[name].mask(rng.random(n) < 0.1)
    return frame.astype({"colour": "category"}).assign(label=np.array(["no", "yes"])[np.arange(n) % 2])
