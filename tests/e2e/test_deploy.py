"""Holds the settings in deploy/ against the real server, which ignores a variable it lacks."""

import re
import subprocess

import pytest
from harness import ROOT, SERVER, Server

DEPLOY = ROOT / "deploy"
SECONDS_TO_EXIT = 5


def settings_in(path):
    return dict(re.findall(r"\b(OPSERVE_\w+)(?:=|: )(\S+)", (DEPLOY / path).read_text()))


@pytest.mark.parametrize("path", ["Dockerfile", "compose/compose.yaml", "kubernetes/server.env"])
def test_the_server_knows_and_accepts_each_setting(path):
    flags = re.findall(r"--([a-z-]+)", subprocess.check_output([SERVER, "--help"], text=True))
    known = {"OPSERVE_" + flag.upper().replace("-", "_") for flag in flags}
    settings = settings_in(path)
    assert settings
    assert settings.keys() <= known

    on_loopback = {
        name: re.sub(r"^0\.0\.0\.0:\d+$", "127.0.0.1:0", value) for name, value in settings.items()
    }
    with Server(listen=(), env={"OPSERVE_LISTEN": "127.0.0.1:0"} | on_loopback) as server:
        server.kill()  # It has started; do not sit out its drain delay.


@pytest.mark.parametrize(
    ("settings_path", "path", "key"),
    [
        ("compose/compose.yaml", "compose/compose.yaml", "stop_grace_period"),
        ("kubernetes/server.env", "kubernetes/deployment.yaml", "terminationGracePeriodSeconds"),
    ],
    ids=["compose", "kubernetes"],
)
def test_a_drain_ends_before_the_container_is_killed(settings_path, path, key):
    settings = settings_in(settings_path)
    drain = sum(
        int(settings[name].removesuffix("s"))
        for name in ["OPSERVE_DRAIN_DELAY", "OPSERVE_GRACE_PERIOD"]
    )
    allowed = int(re.search(rf"{key}: (\d+)s?$", (DEPLOY / path).read_text(), re.M)[1])
    assert drain + SECONDS_TO_EXIT <= allowed
