"""What all matplotlib figures share: no pyplot state, no math markup, and no empty boxes for missing glyphs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, Literal

import matplotlib
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from bench.console import visible

FONT = "DejaVu Sans"  # ships with matplotlib
STYLE = {"text.parse_math": False, "text.usetex": False, "font.family": FONT, "font.size": 9}
STYLE |= {"svg.fonttype": "none", "pdf.fonttype": 42, "svg.hashsalt": "bench"}  # text stays text, and ids stay the same
# Without a date, an export of the same run is the same file.
OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 3}},
    "svg": {"metadata": {"Date": None}, "dpi": 300},
    "pdf": {"metadata": {"CreationDate": None}, "dpi": 300},
}


@contextmanager
def figure(width: float, height: float, layout: Literal["constrained"] | None = None) -> Iterator[Figure]:
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        made = Figure((width, height), dpi=110, layout=layout)
        FigureCanvasAgg(made)
        yield made


def save(picture: Figure, *targets: Path | BinaryIO) -> None:
    """In the format of each path's suffix; to a stream, as a PNG."""
    for target in targets:
        kind = target.suffix[1:] if isinstance(target, Path) else "png"
        picture.savefig(target, format=kind, **OPTIONS[kind])


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont(FONT)).get_charmap())


def drawable(text: str, fallback: str, longest: int = 24) -> str:
    """The text, shortened, or the fallback if the font lacks one of its characters."""
    text = visible(text)
    if not text.isascii() and not _glyphs().issuperset(map(ord, text)):
        return fallback
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
