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


def write_model(folder: Path, triton: Path) -> None:
    (folder / "1").mkdir(parents=True)
    (folder / "config.pbtxt").write_text(CONFIG)
    shutil.copy(HERE / "triton_model.py", folder / "1/model.py")
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    stub = "triton_python_backend_stub"
    (folder / stub).symlink_to(triton / "python_backend_stubs" / version / stub)


def main() -> None:
    package = importlib.metadata.distribution("nvidia-pytriton")
    triton = Path(str(package.locate_file("pytriton/tritonserver")))
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    with tempfile.TemporaryDirectory() as models:
        write_model(Path(models) / "Acos", triton)
        command = [triton / "bin/tritonserver", f"--model-repository={models}"]
        command += [f"--backend-directory={triton}/backends", "--allow-http=false"]
        command += ["--allow-metrics=false", "--grpc-address=127.0.0.1", f"--grpc-port={port}"]
        environment = os.environ | {"PYTHONHOME": sys.base_prefix, "PYTHONPATH": ":".join(sys.path)}
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as server:
            for ending in (signal.SIGTERM, signal.SIGALRM):
                signal.signal(ending, lambda *_: server.terminate())
            for line in server.stdout or ():
                is_ready = "Started GRPCInferenceService" in line
                print(f"listening address=127.0.0.1:{port}" if is_ready else line, file=sys.stderr)


if __name__ == "__main__":
    main()
