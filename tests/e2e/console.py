"""Runs a page's `console` examples and compares what they print."""

import re
import subprocess

from harness import ROOT, clean_environment


def examples_in(page):
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    steps = [step for block in blocks for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]]
    assert steps
    # A command goes on while its lines are indented; its output follows.
    return [re.fullmatch(r"(.*\n(?:    .*\n)*)((?:.*\n)*)", step).groups() for step in steps]


def without_times(text):
    return re.sub(r'(Ns": )"\d+"', r"\1", text)


def check_example(server, folder, command, printed):
    result = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command.replace("127.0.0.1:50051", server.address)],
        cwd=folder,
        env=clean_environment({"OPSERVE_SERVER": server.address}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert without_times(result.stdout) == without_times(printed), result.stdout
    assert (result.returncode != 0) == printed.startswith("opserve: ")
