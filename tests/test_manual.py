"""The links of the Markdown pages."""

import re
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import pytest

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "sample_runs" / "README.md", *MANUAL]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


@cache
def anchors(page):
    """Return the anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def relative_links(page):
    """Return the file and the anchor of each link of a page that stays in the repository."""
    links = map(urlsplit, re.findall(r"\]\(([^)\s]+)\)", prose(page)))
    return [
        (page.parent / (link.path or page.name), link.fragment) for link in links if not link.scheme
    ]


def exists(target, anchor):
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    assert [link for link in relative_links(page) if not exists(*link)] == []


def test_the_readme_links_to_every_page():
    assert set(MANUAL) <= {target for target, _ in relative_links(ROOT / "README.md")}
