"""The manual is in step with the product, and with itself."""

import doctest
import re
import subprocess
import sys

import pytest
from harness import CLI, IS_SANITIZED, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/**/*.md")]


@pytest.mark.skipif(IS_SANITIZED, reason="it starts a process for each operator")
@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("operator_docs", "docs/operators.md"),
        ("onnx_docs", "docs/onnx-operators.md"),
        ("prototype_header", "sdk/ops/all_ops.h"),
    ],
)
def test_the_lists_of_operators_are_current(script, path):
    command = [sys.executable, ROOT / f"scripts/lib/{script}.py", CLI]
    page = subprocess.check_output(command, text=True)
    assert (ROOT / path).read_text() == page, "run scripts/operator-docs"


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/open-inference.md"])
def test_python_examples_work_as_printed(server, page):
    blocks = re.findall(r"```pycon\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    text = "\n".join(blocks).replace("127.0.0.1:50051", server.address)
    test = doctest.DocTestParser().get_doctest(text, {}, page, page, 0)
    failed, attempted = doctest.DocTestRunner().run(test, clear_globs=False)
    test.globs["client"].close()
    assert failed == 0 < attempted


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
