#pragma once

#include <optional>

#include "server/model/ir/operands.h"

namespace opserve::ir {

// What MatMulV2 and BatchMatMulV2 have in common, unless they are packed.
struct MatMulNode {
  static std::optional<MatMulNode> Of(const Node& node) {
    if (!node.IsAmong({"MatMulV2", "BatchMatMulV2"}) || node.alone || PlaceOf(node, "offset_w") ||
        AttrOf<int64_t>(node, "offset_x") != 0) {
      return std::nullopt;
    }
    const bool is_batched = node.IsBuiltIn("BatchMatMulV2");
    const char* const b_attr = is_batched ? "adj_x2" : "transpose_x2";
    const std::optional<bool> a = AttrOf<bool>(node, is_batched ? "adj_x1" : "transpose_x1");
    const std::optional<bool> b = AttrOf<bool>(node, b_attr);
    if (!a || !b) return std::nullopt;
    return MatMulNode{*a, *b, b_attr, PlaceOf(node, "bias").has_value()};
  }

  bool transposes_a;
  bool transposes_b;
  const char* transposes_b_attr;
  bool has_bias;
};

}  // namespace opserve::ir
