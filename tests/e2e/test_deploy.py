"""Holds the settings in deploy/ against the real server, which ignores a variable it lacks."""

import contextlib
import http.client
import os
import re
import shlex
import shutil
import subprocess

import grpc
import onnx
import pytest
from harness import ROOT, SERVER, Client, Server, failure, health_pb, pb, refusal, wait_for

DEPLOY = ROOT / "deploy"
COMPOSE = "compose/compose.yaml"
KUBERNETES = "kubernetes/server.env"
DEPLOYMENT = "kubernetes/deployment.yaml"
KSERVE = "kserve/serving-runtime.yaml"
SECONDS_TO_EXIT = 5
SECONDS_TO_LOAD = 600


def text_of(path):
    return (DEPLOY / path).read_text()


def settings_in(path):
    return dict(re.findall(r'\b(OPSERVE_\w+)(?:=|: |, value: ")([^\s"]+)', text_of(path)))


def local_settings(path, folder):
    """The file's settings, on loopback, with a token and an empty repository in the folder."""
    (folder / "token").write_text("secret")
    (folder / "models").mkdir()
    env = {"OPSERVE_LISTEN": "127.0.0.1:0"}
    for name, value in settings_in(path).items():
        env[name] = re.sub(r"^0\.0\.0\.0:\d+$", "127.0.0.1:0", value)
    if "OPSERVE_MODEL_REPOSITORY" in env:
        env["OPSERVE_MODEL_REPOSITORY"] = folder / "models"
    return env | {"OPSERVE_TOKEN_FILE": folder / "token"}


def add_version(folder, version):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        negate (float[n] x) => (float[n] y) { y = Neg(x) }""")
    path = folder / f"models/negate/{version}"
    path.mkdir(parents=True)
    onnx.save(model, path / "model.onnx")
    return path


@pytest.mark.parametrize(
    "path", ["Dockerfile", COMPOSE, KUBERNETES, KSERVE, "debian/opserve.default"]
)
def test_the_server_knows_each_setting(path):
    flags = re.findall(r"--([a-z-]+)", subprocess.check_output([SERVER, "--help"], text=True))
    known = {"OPSERVE_" + flag.upper().replace("-", "_") for flag in flags}
    settings = settings_in(path)
    assert settings
    assert settings.keys() <= known


@pytest.mark.parametrize("path", ["Dockerfile", COMPOSE, KUBERNETES, KSERVE])
def test_the_server_accepts_the_settings_and_refuses_a_stranger(path, tmp_path):
    assert path == "Dockerfile" or "OPSERVE_TOKEN_FILE" in settings_in(path)
    env = local_settings(path, tmp_path)
    with Server(listen=(), env=env) as server, Client(server.address) as client:
        error = failure(lambda: client.list_tensors(pb.ListTensorsRequest()))
        server.kill()  # Do not sit out its drain delay.
    assert error.code() == grpc.StatusCode.UNAUTHENTICATED


@pytest.mark.parametrize("path", [COMPOSE, KUBERNETES, KSERVE])
def test_a_healthy_server_has_its_models_and_follows_the_repository(path, tmp_path):
    env = local_settings(path, tmp_path)
    assert re.fullmatch(r"[1-9]\d*s", env["OPSERVE_RELOAD_INTERVAL"])
    env |= {"OPSERVE_RELOAD_INTERVAL": "50ms", "OPSERVE_DRAIN_DELAY": "0"}
    add_version(tmp_path, 1)
    with Server(listen=(), env=env) as server, Client(server.address) as client:

        def newest():
            metadata = [("authorization", "Bearer secret")]
            (model,) = client.list_graphs(pb.ListGraphsRequest(), metadata=metadata).graphs
            return max(each.version for each in model.versions)

        assert client.check_health(b"").status == health_pb.HealthCheckResponse.SERVING
        assert newest() == 1
        second = add_version(tmp_path, 2)
        wait_for(lambda: newest() == 2, "the rollout")
        shutil.rmtree(second)
        wait_for(lambda: newest() == 1, "the rollback")


def test_a_pod_takes_up_a_changed_secret(tmp_path):
    env = local_settings(KUBERNETES, tmp_path)
    env |= {"OPSERVE_RELOAD_INTERVAL": "50ms", "OPSERVE_DRAIN_DELAY": "0"}

    def publish(token):
        """As the kubelet does: in a new folder, to which it then turns a link."""
        (tmp_path / token).mkdir()
        (tmp_path / token / "token").write_text(token)
        (tmp_path / "..new").symlink_to(token)
        (tmp_path / "..new").replace(tmp_path / "..data")

    publish("first")
    (tmp_path / "token").unlink()
    (tmp_path / "token").symlink_to("..data/token")
    with Server(listen=(), env=env) as server, Client(server.address) as client:
        publish("other")
        wait_for(lambda: "reloaded" in server.log, "the reload")
        client.list_tensors(b"", metadata=[("authorization", "Bearer other")])


def test_kserve_probes_need_no_token_and_its_models_do(tmp_path):
    probes = re.findall(r"httpGet: {path: (\S+), port: (\d+)}", text_of(KSERVE))
    assert len(probes) == 3
    assert {f"0.0.0.0:{port}" for _, port in probes} == {settings_in(KSERVE)["OPSERVE_HTTP_LISTEN"]}
    env = local_settings(KSERVE, tmp_path) | {"OPSERVE_DRAIN_DELAY": "0"}
    add_version(tmp_path, 1)
    with Server(listen=(), env=env) as server:
        address = wait_for(lambda: re.search(r"HTTP.*?(127[\d.:]+)", server.log), "HTTP")[1]

        def status(path, **headers):
            with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
                connection.request("GET", path, headers=headers)
                return connection.getresponse().status

        assert {status(path) for path, _ in probes} == {200}
        assert status("/v2/models/negate") == 401
        assert status("/v2/models/negate", Authorization="Bearer secret") == 200


def test_the_repository_is_mounted_read_only_where_the_server_looks():
    def repository(path):
        return settings_in(path)["OPSERVE_MODEL_REPOSITORY"]

    assert f':{repository(COMPOSE)}:ro"]' in text_of(COMPOSE)
    deployment = text_of(DEPLOYMENT)
    volume, claim = re.search(
        r"- name: (\w+)\s+persistentVolumeClaim: {claimName: ([\w-]+)", deployment
    ).groups()
    assert f"name: {volume}, mountPath: {repository(KUBERNETES)}, readOnly: true" in deployment
    assert f"`{claim}`" in (ROOT / "docs/deployment.md").read_text()
    assert repository(KSERVE) == "/mnt/models"


def test_health_checks_allow_for_a_long_load():
    for path in ["Dockerfile", COMPOSE]:
        assert 60 * int(re.search(r"start.period[=: ]+(\d+)m", text_of(path))[1]) == SECONDS_TO_LOAD
    for path in [DEPLOYMENT, KSERVE]:
        probe = re.search(r"startupProbe:(.*?)\w+Probe:", text_of(path), re.S)[1]
        numbers = {key: int(value) for key, value in re.findall(r"(\w+): (\d+)\n", probe)}
        assert numbers["periodSeconds"] * numbers["failureThreshold"] == SECONDS_TO_LOAD
    deadline = re.search(r"progressDeadlineSeconds: (\d+)", text_of(DEPLOYMENT))[1]
    assert int(deadline) > SECONDS_TO_LOAD


def test_a_pod_that_leaves_the_services_name_does_not_return():
    deployment = text_of(DEPLOYMENT)

    def numbers(kind):
        probe = re.search(kind + r"Probe:\n((?: {12}.*\n)+)", deployment)[1]
        return {key: int(value) for key, value in re.findall(r"(\w+): (\d+)\n", probe)}

    ready, live = numbers("readiness"), numbers("liveness")
    condemned = live["failureThreshold"] * (live["periodSeconds"] + live["timeoutSeconds"])
    assert (ready["failureThreshold"] - 1) * ready["periodSeconds"] > condemned
    assert ready["timeoutSeconds"] >= live["timeoutSeconds"]
    for taint in ["unreachable", "not-ready"]:
        assert re.search(rf"node.kubernetes.io/{taint},.* tolerationSeconds: 0}}", deployment)


def test_compose_gives_the_proxy_its_script_and_a_lasting_folder():
    script = re.search(r"lua-load (\S+)", text_of("compose/haproxy.cfg"))[1]
    folder = re.search(r'"PROXY_STATE"\) or "(\S+)"', text_of(f"compose/{script}"))[1]
    compose = text_of(COMPOSE)
    assert f"- ./{script}:/usr/local/etc/haproxy/{script}:ro" in compose
    assert "\nvolumes:\n  " + re.search(rf"- ([\w-]+):{folder}\n", compose)[1] in compose


def test_the_image_starts_open_only_as_the_readme_asks(tmp_path):
    # The missing folder stops the server after its flags are judged, and before it listens.
    stop, image = f"--graphs={tmp_path}/missing", settings_in("Dockerfile")
    assert "add --token-file" in refusal(stop, env=image)
    (flags,) = re.findall(r"docker run .* opserve (.*)", (ROOT / "README.md").read_text())
    assert "cannot read" in refusal(stop, *flags.split(), env=image)
    with Server(*flags.split(), env=image) as server, Client(server.address) as client:
        assert client.run("Neg", [1])[0] == [-1]


def test_compose_mounts_the_token_where_the_server_looks():
    compose = text_of(COMPOSE)
    (name,) = re.findall(r"^    secrets: \[(\w+)\]", compose, re.M)
    assert f"\nsecrets:\n  {name}:\n    file: " in compose
    assert settings_in(COMPOSE)["OPSERVE_TOKEN_FILE"] == f"/run/secrets/{name}"


@pytest.mark.parametrize(("settings_path", "path"), [(KUBERNETES, DEPLOYMENT), (KSERVE, KSERVE)])
def test_a_pod_mounts_the_token_where_the_server_looks(settings_path, path):
    deployment = text_of(path)
    volume, secret = re.search(
        r"- name: (\w+)\s+secret: {secretName: ([\w-]+)", deployment
    ).groups()
    folder = re.search(rf"name: {volume}, mountPath: ([^,]+)", deployment)[1]
    key = re.search(
        rf"generic {secret} --from-file=(\w+)", (ROOT / "docs/deployment.md").read_text()
    )
    assert settings_in(settings_path)["OPSERVE_TOKEN_FILE"] == f"{folder}/{key[1]}"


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
        (COMPOSE, COMPOSE, "stop_grace_period"),
        (KUBERNETES, DEPLOYMENT, "terminationGracePeriodSeconds"),
        # KServe leaves its pods the default, which is what the Deployment states.
        (KSERVE, DEPLOYMENT, "terminationGracePeriodSeconds"),
    ],
    ids=["compose", "kubernetes", "kserve"],
)
def test_a_drain_ends_before_the_container_is_killed(settings_path, path, key):
    settings = settings_in(settings_path)
    drain = sum(
        int(settings[name].removesuffix("s"))
        for name in ["OPSERVE_DRAIN_DELAY", "OPSERVE_GRACE_PERIOD"]
    )
    allowed = int(re.search(rf"{key}: (\d+)s?$", text_of(path), re.M)[1])
    assert drain + SECONDS_TO_EXIT <= allowed
