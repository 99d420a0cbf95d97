"""Every built-in operator is compared with a reference in one of the test_ops_* files."""

import ast
from pathlib import Path

from harness import pb


def is_about_refusals(statement):
    source = ast.unparse(statement)
    return "assert_refused(" in source or "failure(" in source


def strings_outside_refusals(path):
    """From the source, so that the answer does not depend on which tests have run."""
    return {
        node.value
        for statement in ast.parse(path.read_text()).body
        if not is_about_refusals(statement)
        for node in ast.walk(statement)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }


def test_every_operator_has_a_differential_test(client):
    files = Path(__file__).parent.glob("test_ops_*.py")
    named = set().union(*map(strings_outside_refusals, files))
    served = {op.op_type for op in client.list_ops(pb.ListOpsRequest()).ops}
    assert served
    assert sorted(served - named) == []
