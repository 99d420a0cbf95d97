"""The README's examples work as printed."""

import numpy as np
import pytest
from console import check_example, examples_in
from harness import BUILD, require_tool


@pytest.mark.parametrize(("command", "printed"), examples_in("README.md"))
def test_example(server, tmp_path, command, printed):
    if command.startswith("grpcurl"):
        require_tool("grpcurl")
    (tmp_path / "build").symlink_to(BUILD)
    np.save(tmp_path / "logits.npy", np.arange(6, dtype=np.float32).reshape(2, 3))
    check_example(server, tmp_path, command, printed)
