"""An author's slips are named, by the build and by the server."""

import shutil

import numpy as np
import opserve
import pytest
from harness import IS_SANITIZED, Server

SOURCE = """
#include <cstring>
#include "cpu_kernel.h"
#include "graph/operator_reg.h"
namespace ge {
#define DECLARE(name) REG_OP(name).INPUT(x, TensorType({DT_INT32})) \\
    .OUTPUT(y, TensorType({DT_INT32})).OP_END_FACTORY_REG(name)
DECLARE(CountBlocks)
DECLARE(ReshapeCust)
DECLARE(Unfinished)
OPSERVE_OP_INFO(CountBlocks).WritesEveryByte().Set("costPerElemnt", "2");
}
struct Kernel : aicpu::CpuKernel {
  uint32_t Compute(aicpu::CpuKernelContext& ctx) override {
    *static_cast<int*>(ctx.Output(0)->GetData()) = ctx.GetAttr("block_num")->GetInt();
    return 0;
  }
};
REGISTER_CPU_KERNEL("CountBlocks", Kernel);
"""
OP_INFO = """[CountBlocks]
opInfo.functionName=RunCpuKernelWithBlock
opInfo.flagSupportBlockDim=True
opInfo.engine=DNN_VM_AICPU
opInfo.flagPartial=False
opInfo.computeCost=100
opInfo.flagAsync=False
opInfo.opKernelLib=CUSTAICPUKernel
opInfo.kernelSo=libcust_aicpu_kernels.so
opInfo.userDefined=True
opInfo.workspaceSize=1024
opInfo.formatAgnostic=False
opInfo.opsFlag=OPS_FLAG_CLOSE
input0.name=x
output0.type=DT_INT32
[CountBlocksV2]
opInfo.engine=DNN_VM_AICPU
"""
both_modes = pytest.mark.parametrize("mode", ["process", "none"])


def build(cli, folder, source):
    (folder / "src").mkdir()
    (folder / "src/op.cc").write_text(source)
    (folder / "src/op.ini").write_text(OP_INFO)
    return cli("build", folder / "src", "--out", folder / "plugin", "--debug")


@pytest.fixture(scope="module")
def built(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistakes")
    finished = build(cli, folder, SOURCE)
    assert finished.returncode == 0, finished.stderr
    return folder / "plugin", finished.stderr


@both_modes
def test_prototypes_that_are_left_out_are_named(cli, built, mode):
    plugin, build_said = built
    local = cli("ops", "--local", "--plugin", plugin, "--plugin-isolation", mode)
    with Server("--plugin", plugin, "--plugin-isolation", mode) as server:
        for said in (build_said, local.stderr, server.log):
            [left_out] = [line for line in said.splitlines() if "are left out" in line]
            assert "ReshapeCust, Unfinished" in left_out
            [shadowed] = [line for line in said.splitlines() if "a built-in will answer" in line]
            assert shadowed.endswith("ReshapeCust")
            [near_miss] = [line for line in said.splitlines() if "did you mean" in line]
            assert "costPerElemnt; did you mean costPerElement?" in near_miss


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("[CountBlocks]", "[countblocks]"),
        ("flagSupportBlockDim", "flagSuportBlockDim"),
        ("RunCpuKernelWithBlock", "RunCpuKernelWithBlocks"),
    ],
)
def test_a_near_miss_in_op_info_is_named_and_so_is_its_crash(built, tmp_path, right, wrong):
    plugin = shutil.copytree(built[0], tmp_path / "plugin")
    (plugin / "op_info/op.ini").write_text(OP_INFO.replace(right, wrong))
    with Server("--plugin", plugin) as server, opserve.Client(server.address) as client:
        assert f"{wrong}; did you mean {right}?" in server.log
        signal = "SIGABRT" if IS_SANITIZED else "SIGSEGV"  # UBSan sees the null attribute first.
        with pytest.raises(opserve.InternalError, match=f'{signal}.*attribute "block_num"'):
            client.run("CountBlocks", np.int32(1), outputs=[opserve.Spec("int32", [])])


@both_modes
def test_a_false_promise_to_write_every_byte_leaks_nothing(built, mode):
    secret = np.full(1 << 16, 7, np.int32)
    with (
        Server("--plugin", built[0], "--plugin-isolation", mode) as server,
        opserve.Client(server.address) as client,
    ):
        for _ in range(3):
            client.run("Neg", secret)
            y = client.run("CountBlocks", secret[:1], outputs=[opserve.Spec("int32", secret.shape)])
            assert not y[1:].any()


def test_a_kernel_under_a_misspelt_name_fails_the_build(cli, tmp_path):
    finished = build(cli, tmp_path, SOURCE.replace('"CountBlocks"', '"countblocks"'))
    assert (finished.returncode, finished.stdout) == (1, "")
    assert '"countblocks" has no prototype' in finished.stderr
    assert "register the kernel as CountBlocks" in finished.stderr
    assert not (tmp_path / "plugin").exists()
