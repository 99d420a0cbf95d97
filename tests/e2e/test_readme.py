"""Runs the README's `console` examples and compares what they print."""

import re
import subprocess

import numpy as np
import pytest
from harness import BUILD, ROOT, clean_environment, require_tool


def examples():
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    steps = [step for block in blocks for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]]
    assert steps
    # A command goes on while its lines are indented; its output follows.
    return [re.fullmatch(r"(.*\n(?:    .*\n)*)((?:.*\n)*)", step).groups() for step in steps]


def without_times(text):
    return re.sub(r'(Ns": )"\d+"', r"\1", text)


@pytest.mark.parametrize(("command", "printed"), examples())
def test_example(server, tmp_path, command, printed):
    if command.startswith("grpcurl"):
        require_tool("grpcurl")
    (tmp_path / "build").symlink_to(BUILD)
    np.save(tmp_path / "logits.npy", np.arange(6, dtype=np.float32).reshape(2, 3))
    result = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command.replace("127.0.0.1:50051", server.address)],
        cwd=tmp_path,
        env=clean_environment({"OPSERVE_SERVER": server.address}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert without_times(result.stdout) == without_times(printed)
    assert (result.returncode != 0) == printed.startswith("opserve: ")
