import subprocess

import numpy as np
import pytest
from harness import CLI, Client, Server, clean_environment


@pytest.fixture(scope="session")
def server():
    with Server() as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    with Client(server.address) as connected:
        yield connected


@pytest.fixture(scope="session")
def cli():
    def run(*args, cwd=None, env=None, stdin=None):
        source = {"input": stdin} if isinstance(stdin, str) else {"stdin": stdin}
        return subprocess.run(
            [CLI, *map(str, args)],
            cwd=cwd,
            env=clean_environment(env),
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
            **source,
        )

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(1)
