#include <algorithm>

#include "core/text/text.h"
#include "server/model/import/onnx/scope.h"

namespace opserve::onnx {
namespace {

DType DTypeIn(const std::string& attribute, int64_t number) {
  const absl::StatusOr<DType> dtype = DTypeOfNumber(number);
  if (!dtype.ok()) ir::Refuse("attribute ", Quote(attribute), ": ", dtype.status().message());
  return *dtype;
}

// ONNX writes bools and dtypes as integers.
Attr AsDeclared(const AttrSpec& spec, const Attr& given) {
  if (const auto* const number = std::get_if<int64_t>(&given)) {
    if (spec.type == AttrType::kBool) return *number != 0;
    if (spec.type == AttrType::kType) return DTypeIn(spec.name, *number);
  }
  const auto* const numbers = std::get_if<std::vector<int64_t>>(&given);
  if (numbers == nullptr) return given;
  if (spec.type == AttrType::kListBool) return std::vector<bool>(numbers->begin(), numbers->end());
  if (spec.type != AttrType::kListType) return given;
  std::vector<DType> dtypes;
  for (const int64_t number : *numbers) dtypes.push_back(DTypeIn(spec.name, number));
  return dtypes;
}

}  // namespace

ir::Vals AddPluginNode(ir::Builder& builder, std::shared_ptr<const Op> op, const NodeDef& node,
                       const ir::Vals& inputs, const std::map<std::string, Tensor>& declared) {
  const Prototype& prototype = op->prototype();
  if (!node.graphs.empty()) ir::Refuse("a plugin's operator takes no graph as an attribute");
  AttrMap attrs = node.attrs;
  for (auto& [name, value] : attrs) {
    if (const AttrSpec* const spec = prototype.FindAttr(name)) value = AsDeclared(*spec, value);
  }

  // Only without a shape function does the file have a say, for nothing else knows the outputs.
  std::vector<Tensor> outputs;
  const bool counts = std::ranges::count(prototype.outputs, PortKind::kDynamic, &Port::kind) > 0;
  if (counts || !op->has_shape_function()) {
    outputs.resize(counts ? node.outputs.size() : prototype.outputs.size());
  }
  for (size_t i = 0; !op->has_shape_function() && i < std::min(outputs.size(), node.outputs.size());
       ++i) {
    const auto found = declared.find(node.outputs[i]);
    if (found != declared.end())
      outputs[i] = {.dtype = found->second.dtype, .shape = found->second.shape};
  }
  return builder.Add(std::move(op), inputs, std::move(attrs), std::move(outputs));
}

}  // namespace opserve::onnx
