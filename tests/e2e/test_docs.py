"""The manual is in step with the product, and with itself."""

import re
import subprocess
import sys

import pytest
from harness import CLI, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/**/*.md")]


def test_the_page_of_operators_is_current():
    command = [sys.executable, ROOT / "scripts/lib/operator_docs.py", CLI]
    page = subprocess.check_output(command, text=True)
    assert (ROOT / "docs/operators.md").read_text() == page, "run scripts/operator-docs"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"(?<!\\)\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
