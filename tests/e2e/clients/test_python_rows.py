"""The Python client appends and replaces rows of resident tensors."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import opserve
import pytest
from harness import Server
from numpy.testing import assert_array_equal
from python_clients import CLIENTS

X = np.arange(6, dtype=np.float16).reshape(2, 3)
pytestmark = pytest.mark.parametrize("connect", CLIENTS)


def test_rows_are_appended_and_replaced(connect, server):
    large = np.ones((1 << 20, 3), np.float16)
    with connect(server.address) as client:
        table = client.put("rows", X, expires_in=100)
        info = client.append_rows("rows", [[7, 8, 9]])
        assert (info.spec, info.size_bytes) == (opserve.Spec("float16", [3, 3]), 18)
        assert 0 < info.expires_in <= 100
        client.append_rows(table, large)
        client.replace_rows(table, 0, -X[1:])
        client.replace_rows(table, np.int64(3), 2 * large)
        for first, rows, message in (
            (-1, X, "0 or more"),
            (None, X, "0 or more"),
            (len(large) + 2, X, "too few"),
            (0, X.T, "only their first dims"),
            (0, [[1e9, 0, 0]], "does not fit float16"),
        ):
            with pytest.raises(opserve.InvalidArgumentError, match=message):
                client.replace_rows(table, first, rows)
        want = np.concatenate([-X[1:], X[1:], np.float16([[7, 8, 9]]), 2 * large])
        assert_array_equal(client.get(table), want, strict=True)
        client.delete(table)
        for rows in (X, [[1, 2, 3]]):
            with pytest.raises(opserve.FailedPreconditionError, match="rows"):
                client.append_rows(table, rows)


def test_other_replicas_keep_no_older_rows(connect):
    with Server() as a, Server() as b, connect([a.address, b.address]) as client:
        table = client.put("t", X)
        with opserve.Client(max(a.address, b.address)) as other:
            other.put("t", X)
            assert client.append_rows(table, X).spec.shape == (4, 3)
            assert other.list_tensors() == {}


def test_only_a_replacement_is_tried_again(connect):
    tries = []

    class Flaky(grpc.GenericRpcHandler):
        def service(self, details):
            def answer(requests, context):
                list(requests)
                if details.method.endswith("PutRows"):
                    tries.append(details.method)
                    context.abort(grpc.StatusCode.UNAVAILABLE, "the answer was lost")
                return b"\x08\x01"  # SERVING.

            return grpc.stream_unary_rpc_method_handler(answer)

    with ThreadPoolExecutor() as threads:
        flaky = grpc.server(threads, [Flaky()])
        port = flaky.add_insecure_port("127.0.0.1:0")
        flaky.start()
        try:
            with connect(f"127.0.0.1:{port}", retries=1) as client:
                with pytest.raises(opserve.UnavailableError):
                    client.append_rows("t", X)
                assert len(tries) == 1
                with pytest.raises(opserve.UnavailableError):
                    client.replace_rows("t", 0, X)
                assert len(tries) > 2
        finally:
            flaky.stop(None).wait()
