#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/attr.h"
#include "core/prototype.h"
#include "core/tensor.h"

namespace opserve {

// The tensors on one side of a call, named and in the prototype's order. As kernels expect, an
// absent optional input takes no place, and a dynamic port takes one for each tensor.
struct BoundTensors {
  std::vector<Tensor> tensors;
  absl::InlinedVector<uint32_t, 6> count_by_port;
};

// A call that has been checked against its prototype, which must outlive it.
struct BoundCall {
  const Prototype* prototype = nullptr;
  BoundTensors inputs;
  // Undefined and of unknown rank until declared or inferred; without data until allocated.
  BoundTensors outputs;
  AttrMap attrs;  // Those that were given; see FindAttr.
  // Indices of the inputs whose values, not only shapes, inference asked for.
  absl::InlinedVector<uint32_t, 2> values_read;

  // The given value, else the prototype's default, else null.
  const Attr* FindAttr(std::string_view name) const {
    if (const auto given = attrs.find(name); given != attrs.end()) return &given->second;
    const AttrSpec* spec = prototype->FindAttr(name);
    return spec != nullptr && spec->default_value ? &*spec->default_value : nullptr;
  }
};

}  // namespace opserve
