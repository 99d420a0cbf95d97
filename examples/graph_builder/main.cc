// Saves y = relu(x W + b) as a graph file. Usage: graph_builder FILE.json
#include <cstdint>
#include <vector>

#include "all_ops.h"

namespace {

ge::op::Const Constant(const char* name, const std::vector<int64_t>& dims,
                       const std::vector<float>& values) {
  const ge::Tensor tensor(ge::TensorDesc(ge::Shape(dims), ge::FORMAT_ND, ge::DT_FLOAT),
                          reinterpret_cast<const uint8_t*>(values.data()),
                          values.size() * sizeof(float));
  return ge::op::Const(name).set_attr_value(tensor);
}

}  // namespace

int main(int argc, char** argv) {
  ge::op::Data x("x");
  x.update_output_desc_y(ge::TensorDesc(ge::Shape({-1, 3}), ge::FORMAT_ND, ge::DT_FLOAT));
  const auto product = ge::op::MatMulV2("product")
                           .set_input_x1(x)
                           .set_input_x2(Constant("weights", {3, 2}, {1, -1, 2, -2, 3, -3}))
                           .set_input_bias(Constant("bias", {2}, {0.5, 0.5}));
  const auto y = ge::op::Relu("y").set_input_x(product);

  ge::Graph graph("A dense layer.");
  graph.SetInputs({x}).SetOutputs({y});
  return argc == 2 && graph.SaveToFile(argv[1]) == ge::GRAPH_SUCCESS ? 0 : 1;
}
