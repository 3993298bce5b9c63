"""Every relative link of the manual leads to a file, and every anchor to a heading."""

import functools
import itertools
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("tests/data/*.md")])


@functools.cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub makes them: a heading that comes again gets -1, -2 and so on."""
    tokens, names = tokens_of(page), []
    for opening, heading in itertools.pairwise(tokens):
        if opening.type == "heading_open":
            words = "".join(part.content for part in heading.children)
            names.append(re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-"))
    return {*names, *(f"{name}-{repeat}" for name in names for repeat in range(1, names.count(name)))}


def dead_links_of(page):
    parts = (part for token in tokens_of(page) for part in token.children or ())
    for link in filter(None, (part.attrs.get("href") or part.attrs.get("src") for part in parts)):
        address = urlsplit(link)
        if address.scheme:
            continue
        target = (page.parent / unquote(address.path)).resolve() if address.path else page
        has_anchor = address.fragment and target.suffix == ".md"
        if not target.exists() or (has_anchor and unquote(address.fragment) not in anchors_of(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    assert list(dead_links_of(page)) == []


def test_a_dead_link_is_found(tmp_path):
    (page := tmp_path / "page.md").write_text(
        "# A `user's` page\n\n```\n# Code\n```\n\n"
        "| [a](#a-users-page) [b](page.md#code) | [c](gone.md) ![d](gone.png) `[e](quoted.md)` |\n|---|---|\n"
    )
    assert list(dead_links_of(page)) == ["page.md#code", "gone.md", "gone.png"]


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
