#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "core/prototype.h"

namespace opserve {

// Where one of a request's inputs goes.
struct PortSlot {
  uint32_t port = 0;      // Index into the prototype's inputs.
  uint32_t instance = 0;  // The 1 in x1 for a dynamic port x; else 0.

  friend auto operator<=>(PortSlot, PortSlot) = default;
};
using PortSlots = absl::InlinedVector<PortSlot, 6>;

// Finds each input's place from the names alone, or by position if all are empty. Fails with
// InvalidArgument if one is unknown, repeated or missing, or if the positions are ambiguous.
absl::StatusOr<PortSlots> AssignPorts(const Prototype& prototype, std::span<const Tensor> inputs);

// "x" for a single port, "x1" for a dynamic one.
std::string TensorName(const Port& port, uint32_t instance);

}  // namespace opserve
