"""What users install: the CMake package, the Debian package and the Python wheel."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from harness import BUILD, CLI, IS_SANITIZED, ROOT, require_tool

pytestmark = pytest.mark.skipif(IS_SANITIZED, reason="packages are of the release build")
PYTHON_CLIENT = ROOT / "client/python"


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def test_a_cmake_project_calls_a_server(installation, server, tmp_path):
    project = shutil.copytree(ROOT / "examples/cpp_client", tmp_path / "project")
    # A folder of the user's own must not stand in for ours.
    (project / "core").mkdir()
    (project / "core/tensor.h").write_text("#error")
    flags = [f"-DCMAKE_PREFIX_PATH={installation}", f"-DCMAKE_CXX_FLAGS=-I{project}"]
    output_of("cmake", "-GNinja", "-S", project, "-B", tmp_path / "out", *flags)
    output_of("cmake", "--build", tmp_path / "out")
    assert output_of(tmp_path / "out/acos_client", server.address) == "0\n1.0472\n1.5708\n"
    in_checkout = rf"(?<![\w/]){re.escape(str(ROOT))}/|-I{re.escape(str(ROOT))}\b"
    assert not re.search(in_checkout, (tmp_path / "out/build.ninja").read_text())


def test_the_debian_package(tmp_path):
    require_tool("dpkg-shlibdeps")
    require_tool("file")
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("opserve_*.deb")
    depends = output_of("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libgrpc++", "libblis", "libsleef", "libprotobuf"))

    root = tmp_path / "root"
    output_of("dpkg-deb", "--raw-extract", package, root)
    unit = (root / "lib/systemd/system/opserve.service").read_text()
    settings = re.search(r"EnvironmentFile=-/(.*)", unit)[1]
    assert (root / "DEBIAN/conffiles").read_text() == f"/{settings}\n"
    flags = output_of(root / re.search(r"ExecStart=/(.*)", unit)[1], "--help")
    for name in re.findall(r"OPSERVE_(\w+)=", (root / settings).read_text()):
        assert f"--{name.lower().replace('_', '-')} " in flags


def test_the_wheel_is_whole(server, tmp_path):
    output_of(
        sys.executable, "-m", "hatchling", "build", "-twheel", "-d", tmp_path, cwd=PYTHON_CLIENT
    )
    (wheel,) = tmp_path.glob("*.whl")
    version = output_of(CLI, "--version").split()[-1]
    assert wheel.name == f"opserve-{version}-py3-none-any.whl"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    assert (tmp_path / "site/opserve/py.typed").exists()
    script = f"import opserve; print(opserve.Client({server.address!r}).run('Neg', [1, 2]))"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    assert output_of(sys.executable, "-c", script, env=environment) == "[-1 -2]\n"


def test_the_python_descriptor_is_current(tmp_path):
    output_of("protoc", f"-I{ROOT}/protos", f"-o{tmp_path}/now", "opserve/v1/op_service.proto")
    shipped = PYTHON_CLIENT / "src/opserve/op_service.binpb"
    assert shipped.read_bytes() == (tmp_path / "now").read_bytes(), "run scripts/python-descriptor"
