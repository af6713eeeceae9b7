"""Templates to HTML, in which users' text stays text."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from markupsafe import Markup

import bench
from bench.console import visible
from bench.report.chart import looks_for


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("bench.report"),
        bytecode_cache=FileSystemBytecodeCache(pattern=f"nbknn-bench-{bench.__version__}-%s"),  # compiling is slow
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
    )


def render(template: str, models: Iterable[str], **values: Any) -> str:
    return _environment().get_template(template).render(looks=looks_for(models), **values)
