"""What the manual points to exists."""

import inspect
import re

import pytest
from pages import PAGES, ROOT, blocks, prose

import mutoscope
from mutoscope.storage.presets import presets

pytestmark = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)

PACKAGE = ROOT / "src/mutoscope"
FOLDERS = [path.name for top in (ROOT, PACKAGE) for path in top.iterdir() if any(path.glob("*.py"))]
SOURCE = rf"(?<![\w/])((?:src|configs|{'|'.join(FOLDERS)})/[\w/]*(?:\.py|\.yaml|/)|(?<=`)\w+\.py)(?![\w/])"
WRITTEN_BY_THE_READER = {
    "nets/mine.py",
    "configs/svgan/mine.yaml",
    "data/datasets/gestures.py",
    "configs/svgan/gestures.yaml",
    "modules/arrow.py",
    "configs/arrow.yaml",
    "my_networks.py",
    "classify.py",
}


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_and_anchors(page):
    for link in re.findall(r'(?:]\(|src=")(?!https?:)(.*?)[)"]', prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / (file or page.name)
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_the_page(page):
    assert page == PAGES[0] or f"](docs/{page.name})" in prose(PAGES[0])


def test_source_paths_and_the_names_in_them(page):
    for path in set(re.findall(SOURCE, page.read_text("utf-8"))) - WRITTEN_BY_THE_READER:
        assert (ROOT / path).exists() or (PACKAGE / path).exists(), path
    for name, path in re.findall(r"`(\w+)` in `([\w/]+\.py)`", prose(page)):
        assert re.search(rf"(def|class) {name}\b", (PACKAGE / path).read_text("utf-8")), name


def test_studies(page):
    for study in set(re.findall(r"-m benchmarks ([a-z]+)", page.read_text("utf-8"))):
        assert (ROOT / f"benchmarks/{study}.py").exists() or (ROOT / f"benchmarks/{study}/__init__.py").exists(), study


def test_presets_options_and_make_targets(page):
    code = "\n".join([*re.findall(r"`(.*?)`", prose(page)), *blocks(page, "sh")])
    families = "|".join({name.partition("/")[0] for name in presets()})
    assert set(re.findall(rf"(?<![\w/])(?:{families})/[\w-]+(?!\S)", code)) - {"svgan/mine"} <= set(presets())
    for section, kind in (("model", "(?<!Data)Module$"), ("data", "DataModule$")):
        classes = [getattr(mutoscope, name) for name in dir(mutoscope) if re.search(kind, name)]
        options = {option for cls in classes for option in inspect.signature(cls.__init__).parameters}
        assert set(re.findall(rf"--{section}\.(\w+)", code)) - {"help"} <= options
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text("utf-8"), re.MULTILINE)
    assert set(re.findall(r"\bmake ([\w-]+)", code)) <= set(targets)
