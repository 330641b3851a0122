"""Every relative link in the manual leads to a file, and every #anchor to a heading in it."""

import re
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [
    *(ROOT / name for name in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")),
    *sorted((ROOT / "docs").rglob("*.md")),
]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    return [link for each in inline if (link := each.attrGet("href") or each.attrGet("src"))]


def anchors(page):
    """The ids that GitHub gives to headings. A repeated heading gets -1, -2 and so on."""
    found = set()
    for opening, heading in pairwise(tokens(page)):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            anchor = plain = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            repeats = 0
            while anchor in found:
                repeats += 1
                anchor = f"{plain}-{repeats}"
            found.add(anchor)
    return found


def resolves(page, link):
    parts = urlsplit(link)
    if parts.scheme:
        return True
    target = page.parent / unquote(parts.path) if parts.path else page
    if parts.fragment and target.suffix == ".md" and target.exists():
        return unquote(parts.fragment) in anchors(target)
    return target.exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_and_anchor_resolves(page):
    assert [link for link in links(page) if not resolves(page, link)] == []
