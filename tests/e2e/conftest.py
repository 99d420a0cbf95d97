import subprocess

import numpy as np
import pytest
from harness import BUILD, CLI, Client, Server, clean_environment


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


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    """NAME.crt and NAME.key for an authority, a server and a client under it, and a stranger."""
    folder = tmp_path_factory.mktemp("keys")
    names = "IP:127.0.0.1,DNS:opserve.test,DNS:localhost"
    signed = f"-CA ca.crt -CAkey ca.key -addext subjectAltName={names}"
    for name, extra in {"ca": "", "server": signed, "client": signed, "stranger": ""}.items():
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            f"-subj /CN={name} -keyout {name}.key -out {name}.crt {extra}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def installation(tmp_path_factory):
    """Moved after it was installed."""
    folder = tmp_path_factory.mktemp("installation")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True)
    return (folder / "first").rename(folder / "second place")


@pytest.fixture
def rng():
    return np.random.default_rng(1)
