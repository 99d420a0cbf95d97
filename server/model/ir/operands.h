// Reading what a node is given.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "server/model/ir/graph.h"

namespace opserve::ir {

// The given value or the default. Nothing if it has another type, which binding may yet widen.
template <typename T>
std::optional<T> AttrOf(const Node& node, std::string_view name) {
  const auto given = node.attrs.find(name);
  const AttrSpec* const spec = node.op->prototype().FindAttr(name);
  const Attr* const attr = given != node.attrs.end()                ? &given->second
                           : spec != nullptr && spec->default_value ? &*spec->default_value
                                                                    : nullptr;
  const T* const value = std::get_if<T>(attr);
  return value == nullptr ? std::nullopt : std::optional(*value);
}

// The place among the node's inputs of the one for that port.
std::optional<size_t> PlaceOf(const Node& node, std::string_view port);

// The values of int32 or int64 data, if there is any.
std::optional<std::vector<int64_t>> IntegersOf(const Tensor& tensor);

// The value of float32 data of one element.
std::optional<float> ScalarOf(const Tensor& tensor);

// The node of a built-in, whose first ports take the inputs.
Node BuiltInNode(std::string_view op_type, std::vector<ValueId> inputs,
                 std::vector<ValueId> outputs, std::shared_ptr<const Source> source,
                 AttrMap attrs = {});

}  // namespace opserve::ir
