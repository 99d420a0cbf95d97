"""Programs that build graphs from prototypes, compiled as docs/adapters.md says."""

import subprocess

import numpy as np
import opserve
import pytest
from harness import BUILD, IS_SANITIZED, ROOT, Server

WITH_A_PLUGIN_AND_WEIGHTS = """
#include <numeric>
#include "elewise_calculation_ops.h"
#include "graph.h"
#include "leaky_relu.h"
using namespace ge;
int main() {
  std::vector<float> values(1000);
  std::iota(values.begin(), values.end(), -500);
  const TensorDesc desc(Shape({1000}), FORMAT_ND, DT_FLOAT);
  auto weights = op::Const("a/b").set_attr_value(Tensor(desc, (uint8_t*)values.data(), 4000));
  auto x = op::Data("x").set_attr_index(0);
  x.update_input_desc_x(desc);
  auto y = op::LeakyReluCust("y").set_attr_negative_slope(0.25)
               .set_input_x(op::Add().set_input_x1(x).set_input_x2(weights));
  return Graph("own").SetInputs({x}).SetOutputs({y}).SaveToFile("own.json");
}"""


@pytest.mark.skipif(IS_SANITIZED, reason="the library needs Clang's sanitizer runtime")
def test_the_server_loads_what_programs_save(tmp_path):
    (tmp_path / "own.cc").write_text(WITH_A_PLUGIN_AND_WEIGHTS)
    flags = [f"-I{BUILD}/include/opserve/{part}" for part in ("api", "ops")]
    flags += [f"-I{ROOT}/examples/leaky_relu/op_proto", "-std=c++14", "-Wall", "-Werror"]
    flags += [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lopserve_op_api"]
    for source in (ROOT / "examples/graph_builder/main.cc", "own.cc"):
        subprocess.run(["c++", source, *flags], cwd=tmp_path, check=True)
        subprocess.run(["./a.out", "dense.json"], cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob("own.json.*.safetensors"))) == 1

    flags = f"--graphs={tmp_path}", f"--plugin={BUILD}/examples/leaky_relu"
    with Server(*flags) as server, opserve.Client(server.address) as client:
        y = client.run_graph("dense", x=np.float32([[1, 2, 3], [0, 0, -1]]))
        assert y.tolist() == [[14.5, 0], [0, 3.5]]
        total = np.arange(-499, 501)
        y = client.run_graph("own", x=np.ones(1000, np.float32))
        assert np.array_equal(y, np.where(total > 0, total, total / 4))
