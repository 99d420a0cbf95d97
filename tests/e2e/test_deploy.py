"""Holds the settings in deploy/ against the real server, which ignores a variable it lacks."""

import os
import re
import shlex
import subprocess

import grpc
import pytest
from harness import ROOT, SERVER, Client, Server, failure, pb, refusal, wait_for

DEPLOY = ROOT / "deploy"
SECONDS_TO_EXIT = 5


def settings_in(path):
    return dict(re.findall(r"\b(OPSERVE_\w+)(?:=|: )(\S+)", (DEPLOY / path).read_text()))


@pytest.mark.parametrize("path", ["Dockerfile", "compose/compose.yaml", "kubernetes/server.env"])
def test_the_server_knows_and_accepts_each_setting(path, tmp_path):
    flags = re.findall(r"--([a-z-]+)", subprocess.check_output([SERVER, "--help"], text=True))
    known = {"OPSERVE_" + flag.upper().replace("-", "_") for flag in flags}
    settings = settings_in(path)
    assert settings
    assert settings.keys() <= known

    on_loopback = {
        name: re.sub(r"^0\.0\.0\.0:\d+$", "127.0.0.1:0", value) for name, value in settings.items()
    }
    if path != "Dockerfile":
        assert "OPSERVE_TOKEN_FILE" in settings
    (tmp_path / "token").write_text("secret")
    env = (
        {"OPSERVE_LISTEN": "127.0.0.1:0"} | on_loopback | {"OPSERVE_TOKEN_FILE": tmp_path / "token"}
    )
    with Server(listen=(), env=env) as server, Client(server.address) as client:
        error = failure(lambda: client.list_tensors(pb.ListTensorsRequest()))
        server.kill()  # Do not sit out its drain delay.
    assert error.code() == grpc.StatusCode.UNAUTHENTICATED


def test_the_image_starts_open_only_as_the_readme_asks(tmp_path):
    # The missing folder stops the server after its flags are judged, and before it listens.
    stop, image = f"--graphs={tmp_path}/missing", settings_in("Dockerfile")
    assert "add --token-file" in refusal(stop, env=image)
    (flags,) = re.findall(r"docker run .* opserve (.*)", (ROOT / "README.md").read_text())
    assert "cannot read" in refusal(stop, *flags.split(), env=image)
    with Server(*flags.split(), env=image) as server, Client(server.address) as client:
        assert client.run("Neg", [1])[0] == [-1]


def test_compose_and_kubernetes_mount_the_token_where_the_server_looks():
    compose = (DEPLOY / "compose/compose.yaml").read_text()
    (name,) = re.findall(r"^    secrets: \[(\w+)\]", compose, re.M)
    assert f"\nsecrets:\n  {name}:\n    file: " in compose
    assert settings_in("compose/compose.yaml")["OPSERVE_TOKEN_FILE"] == f"/run/secrets/{name}"

    deployment = (DEPLOY / "kubernetes/deployment.yaml").read_text()
    volume, secret = re.search(
        r"- name: (\w+)\s+secret: {secretName: ([\w-]+)", deployment
    ).groups()
    folder = re.search(rf"name: {volume}, mountPath: ([^,]+)", deployment)[1]
    key = re.search(
        rf"generic {secret} --from-file=(\w+)", (ROOT / "docs/deployment.md").read_text()
    )
    assert settings_in("kubernetes/server.env")["OPSERVE_TOKEN_FILE"] == f"{folder}/{key[1]}"


def unit_settings(key):
    unit = (DEPLOY / "debian/opserve.service").read_text().replace("\\\n", " ")
    return re.findall(rf"^{key}=(.*)", unit, re.M)


def test_the_unit_hands_over_credentials_and_outlives_a_worker():
    assert unit_settings("OOMPolicy") == ["continue"]
    settings = settings_in("debian/opserve.default")
    paths = [path for name, path in settings.items() if "TOKEN" in name or "TLS" in name]
    assert len(paths) == 4
    assert paths == [
        f"/run/credentials/opserve.service/{n}" for n in unit_settings("LoadCredential")
    ]


def test_the_unit_reloads_with_a_shell_alone_and_not_with_stale_credentials(tmp_path):
    store, copies = tmp_path / "store", tmp_path / "copies"
    for folder in (store, copies):
        folder.mkdir()
        (folder / "opserve.token").write_text("first")

    def reload():
        for line in unit_settings("ExecReload"):
            for old, new in {"$$": "$", "%d": copies, "/etc/credstore": store}.items():
                line = line.replace(old, str(new))
            command = shlex.split(line.removeprefix("+"))
            assert command[0] == "/bin/sh"
            env = os.environ | {"MAINPID": str(server.process.pid)}
            subprocess.run(command, env=env, check=True, capture_output=True)

    with Server() as server:
        reload()
        wait_for(lambda: "reloaded" in server.log, "the reload")
        (store / "opserve.token").write_text("second")
        with pytest.raises(subprocess.CalledProcessError) as raised:
            reload()
        assert b"restart opserve" in raised.value.stderr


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
