"""Starts the Triton Inference Server that comes with PyTriton, serving Acos with ONNX Runtime."""

import importlib.metadata
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
CONFIG = """backend: "python"
input { name: "x" data_type: TYPE_FP32 dims: -1 }
output { name: "y" data_type: TYPE_FP32 dims: -1 }
instance_group { kind: KIND_CPU count: 1 }
"""


def write_model(folder: Path) -> None:
    (folder / "1").mkdir(parents=True)
    (folder / "config.pbtxt").write_text(CONFIG)
    shutil.copy(HERE / "triton_model.py", folder / "1/model.py")
    shutil.copy(HERE / "acos_session.py", folder / "1")


def choose_python(triton: Path) -> None:
    """The wheel has a program for each version of Python, and Triton looks in one place."""
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    stub = "triton_python_backend_stub"
    shutil.copy(triton / "python_backend_stubs" / version / stub, triton / "backends/python")


def main() -> None:
    package = importlib.metadata.distribution("nvidia-pytriton")
    triton = Path(str(package.locate_file("pytriton/tritonserver")))
    choose_python(triton)
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    with tempfile.TemporaryDirectory() as models:
        write_model(Path(models) / "Acos")
        command = [f"{triton}/bin/tritonserver", f"--model-repository={models}"]
        command += [f"--backend-directory={triton}/backends", "--allow-http=false"]
        command += ["--allow-metrics=false", "--grpc-address=127.0.0.1", f"--grpc-port={port}"]
        # Its embedded Python takes the packages of the first one on the PATH.
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        environment = os.environ | {"PATH": path}
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as server:
            for ending in (signal.SIGTERM, signal.SIGALRM):
                signal.signal(ending, lambda *_: server.terminate())
            for line in server.stdout or ():
                is_ready = "Started GRPCInferenceService" in line
                sys.stderr.write(f"listening address=127.0.0.1:{port}\n" if is_ready else line)


if __name__ == "__main__":
    main()
