"""A server that speaks HTTP, and plain ways to call it."""

import contextlib
import http.client
import json
import re
import socket
import subprocess

from harness import Server, require_tool, wait_for

NEG = "/v2/models/Neg/infer"


class HttpServer(Server):
    def __init__(self, *flags):
        super().__init__("--http-listen=127.0.0.1:0", *flags, metrics=True)
        self.http = re.search(r"serving HTTP address=(\S+)", self.log)[1]

    def call(self, path, data=None, headers=None):
        with contextlib.closing(http.client.HTTPConnection(self.http, timeout=60)) as connection:
            return exchange(connection, path, data, headers)

    def send(self, data=b""):
        """A new connection, which has sent that."""
        host, port = self.http.split(":")
        connection = socket.create_connection((host, int(port)), timeout=60)
        connection.sendall(data)
        return connection

    def await_metric(self, name, value):
        wait_for(lambda: self.metrics()[f"opserve_{name}"] == value, f"{name} to be {value}")


def body(data=(1,), fields=None, **tensor):
    x = {"name": "x", "datatype": "FP32", "shape": [len(data)], "data": data} | tensor
    x = {key: value for key, value in x.items() if value is not None}
    return json.dumps({"inputs": [x]} | (fields or {})).encode()


def head(length, path=NEG, extra=""):
    return f"POST {path} HTTP/1.1\r\nHost: h\r\nContent-Length: {length}\r\n{extra}\r\n".encode()


def exchange(connection, path, data=None, headers=None):
    """The status and the JSON. An iterator goes in chunks."""
    connection.request("GET" if data is None else "POST", path, data, headers or {})
    response = connection.getresponse()
    return response.status, json.loads(response.read(), parse_constant=int)  # Refuses a bare NaN.


def answer(connection):
    """The status and the body that come next on a socket."""
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        return response.status, response.read()


def curl(url, *flags, data=None):
    """The status, which is 0 without an answer, and the body."""
    require_tool("curl")
    command = [
        "curl",
        "-q",
        "-s",
        "--noproxy",
        "*",
        "-m60",
        "-w%{http_code}",
        *map(str, flags),
        url,
    ]
    command += ["--data-binary", "@-"] * (data is not None)
    out = subprocess.run(command, input=data, capture_output=True, check=False).stdout
    return int(out[-3:]), out[:-3].decode()
