"""What the pages link to and name exists."""

import re

import pytest

from tests.docs.pages import PAGES, ROOT, prose

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def anchors(page):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_lead_to_a_page_and_its_heading(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@every_page
def test_named_files_exist(page):
    named = re.findall(r"[` ]((?:acgl|benchmarks|grids|tests|\.ci)/[\w./-]*)", page.read_text(encoding="utf-8"))
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_architecture_names_every_folder_and_only_real_modules():
    text = prose(ROOT / "docs" / "architecture.md")
    named = set(re.findall(r"`([\w/]+(?:\.py|/))`", text))
    folders = {f"{path.parent.relative_to(ROOT / 'acgl').as_posix()}/" for path in ROOT.glob("acgl/*/**/__init__.py")}

    assert [name for name in named if not (ROOT / "acgl" / name).exists() and not (ROOT / name).exists()] == []
    assert {folder for folder in folders if folder.count("/") <= 2} <= named
