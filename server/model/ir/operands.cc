#include "server/model/ir/operands.h"

#include "core/text/element_text.h"
#include "server/engine/op_registry.h"

namespace opserve::ir {

std::optional<size_t> PlaceOf(const Node& node, std::string_view port) {
  const auto found = std::ranges::find(node.ports, port);
  if (found == node.ports.end()) return std::nullopt;
  return found - node.ports.begin();
}

std::optional<std::vector<int64_t>> IntegersOf(const Tensor& tensor) {
  if (!tensor.data || (tensor.dtype != DType::kInt32 && tensor.dtype != DType::kInt64)) {
    return std::nullopt;
  }
  std::vector<int64_t> values(tensor.data.size() / SizeOf(tensor.dtype));
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::get<int64_t>(ElementAt(tensor, i));
  return values;
}

std::optional<float> ScalarOf(const Tensor& tensor) {
  if (tensor.dtype != DType::kFloat || tensor.data.size() != sizeof(float)) return std::nullopt;
  return tensor.data.As<float>()[0];
}

Node BuiltInNode(std::string_view op_type, std::vector<ValueId> inputs,
                 std::vector<ValueId> outputs, std::shared_ptr<const Source> source,
                 AttrMap attrs) {
  Node node = {.inputs = std::move(inputs),
               .outputs = std::move(outputs),
               .source = std::move(source),
               .op = BuiltInRegistry().value()->Find(op_type).value(),
               .attrs = std::move(attrs)};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    node.ports.push_back(node.op->prototype().inputs[i].name);
  }
  return node;
}

}  // namespace opserve::ir
