// What shape functions cannot say: which unknown dims are the same, and which dims a vector holds.
// An operator without a rule gets new names for its unknown dims, which is always right.
#pragma once

#include <optional>
#include <span>

#include "server/model/ir/graph.h"

namespace opserve::ir {

inline constexpr size_t kMostElements = 64;

// Nothing unless the value is a few integers, whose number is known.
std::optional<PartialDims> ElementsOf(const Value& value);

// These are about the first output of a built-in that its shape function has accepted, and are
// empty if nothing is known.
PartialDims DimsByRule(const Node& node, std::span<const Value> values, DimNames& names);
PartialDims ElementsByRule(const Node& node, std::span<const Value> values, DimNames& names);

// Whether its output holds only elements of the inputs whose names start with x.
bool MovesElements(const Node& node);

}  // namespace opserve::ir
