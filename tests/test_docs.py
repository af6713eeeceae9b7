"""The manual keeps up with the product."""

import re

import pytest

from bench.config.entries import ModelKeys, Split
from bench.config.load import Config, load_config
from bench.registry import LOADERS, METRICS, MODELS, STEPS, loader_for
from bench.results.store import COLUMNS, all_columns
from bench.utils.options import options_of
from tests.helpers import ROOT, write

PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "datasets/README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def anchors(page):
    titles = re.findall(r"^#+ (.*)$", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve_and_configs_load(page, tmp_path):
    text = page.read_text("utf-8")
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    assert [path for path in re.findall(r"`((?:bench|tests)/[\w/.]+)`", text) if not (ROOT / path).exists()] == []
    for config in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        assert load_config(write(tmp_path / "config.yaml", config)).models


def test_every_name_is_documented():
    documented = set(re.findall(r"`(\w+)`", "".join(page.read_text("utf-8") for page in PAGES)))
    options = [option for name in LOADERS for option in options_of(loader_for(name))]
    options += [key for section in (Config, Split, ModelKeys) for key in section.model_fields if key != "timing"]
    columns = [column for table in COLUMNS for column in all_columns(table)]
    assert {*LOADERS, *STEPS, *MODELS, *METRICS, *options, *columns} - documented == set()
