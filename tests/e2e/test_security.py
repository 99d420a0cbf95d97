"""TLS, client certificates and bearer tokens."""

import grpc
import numpy as np
from harness import SERVICE, Client, Server, failure, health_pb, refusal, request

RUN = ("run", "Acos", "x=[1]")
GUARDED = [
    SERVICE + name for name in ("RunOp", "RunOpStream", "InferShape", "ListOps", "DescribeOp")
]
GUARDED += [
    f"/inference.GRPCInferenceService/{name}"
    for name in (
        "ServerMetadata",
        "ModelReady",
        "ModelMetadata",
        "ModelConfig",
        "ModelInfer",
        "RepositoryIndex",
    )
]
GUARDED += [
    f"/grpc.reflection.{v}.ServerReflection/ServerReflectionInfo" for v in ("v1", "v1alpha")
]


def identity(keys, name):
    return f"--tls-cert={keys / name}.crt", f"--tls-key={keys / name}.key"


def expect_only_health(client):
    assert client.check_health(health_pb.HealthCheckRequest()).status == 1
    for method in GUARDED:
        call = client.channel.stream_stream(method)(iter([b""]))
        assert failure(lambda call=call: list(call)).code() == grpc.StatusCode.UNAUTHENTICATED


def test_tokens(tmp_path, cli):
    tokens = tmp_path / "tokens"
    tokens.write_bytes(b"\xef\xbb\xbf# rotated\r\n first-secret \r\n\r\nsecond-secret")
    with (
        Server("--token-file", tokens, "--log-level=debug") as server,
        Client(server.address) as client,
    ):
        expect_only_health(client)

        def call(header):
            return list(
                client.run_op(request("Acos", np.float32(1)), metadata=[("authorization", header)])
            )

        assert call("bearer second-secret")
        for wrong in ("Bearer first-secre", "Bearer first-secrets", "Bearer ", "first-secret"):
            assert (
                failure(lambda wrong=wrong: call(wrong)).code() == grpc.StatusCode.UNAUTHENTICATED
            )
        at_server = (*RUN, "--server", server.address)
        assert "needs a token" in cli(*at_server).stderr
        assert cli(*at_server, "--token-file", tokens).returncode == 0
        assert cli(*at_server, env={"OPSERVE_TOKEN": "second-secret"}).returncode == 0
        server.process.terminate()
        server.process.wait(60)
        assert "UNAUTHENTICATED" in server.log
        assert "-secre" not in server.log


def test_tls(keys, cli):
    with Server(*identity(keys, "server")) as server:
        at_server, trusted = (*RUN, "--server", server.address), f"--tls-ca={keys}/ca.crt"
        assert cli(*at_server, trusted).returncode == 0
        assert cli(*at_server, trusted, "--tls-server-name=opserve.test").returncode == 0
        for flags in ([], ["--tls"], [trusted, "--tls-server-name=other.test"]):
            result = cli("health", "--server", server.address, *flags)
            assert result.stderr.startswith("opserve: cannot reach")
            assert result.stderr.count("\n") == 1


def test_mutual_tls(keys, cli):
    with Server(*identity(keys, "server"), f"--tls-client-ca={keys}/ca.crt") as server:
        anonymous = grpc.ssl_channel_credentials((keys / "ca.crt").read_bytes())
        with Client(server.address, anonymous) as client:
            expect_only_health(client)
        at_server = (*RUN, "--server", server.address, f"--tls-ca={keys}/ca.crt")
        assert cli(*at_server, *identity(keys, "client")).returncode == 0
        assert cli(*at_server, *identity(keys, "stranger")).returncode == 1


def test_an_open_address_needs_consent():
    for address in ("0.0.0.0:0", "[::]:0"):
        assert "--allow-unauthenticated" in refusal("--listen=127.0.0.1:0", "--listen", address)
    assert "--allow-unauthenticated" in refusal(
        "--listen=0.0.0.0:0", env={"OPSERVE_ALLOW_UNAUTHENTICATED": "false"}
    )


def test_bad_secret_files_are_named_and_not_shown(keys, tmp_path):
    tokens = tmp_path / "tokens"
    assert "No such file" in refusal("--token-file", tokens)
    for content, text in {
        b"# none\n": "holds no token",
        b"ok\nhush hush": "tokens:2:",
        "hush".encode("utf-16"): "UTF-16",
    }.items():
        tokens.write_bytes(content)
        said = refusal("--token-file", tokens)
        assert text in said
        assert "hush" not in said
    certificate, key = identity(keys, "server")
    assert "--tls-key" in refusal(certificate)
    assert "holds no CERTIFICATE" in refusal(f"--tls-cert={keys}/server.key", key)
