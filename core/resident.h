// Resident tensors stay in a server's memory between calls, under a name.
#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "core/tensor.h"

namespace opserve {

// How long until a tensor is deleted. Nothing for never.
using Lifetime = std::optional<std::chrono::milliseconds>;

struct ResidentTensor {
  Tensor description;
  size_t size_bytes = 0;
  Lifetime expires_in = std::nullopt;
};

// Outputs that become resident instead of being sent.
struct KeptOutputs {
  std::map<std::string, std::string> names = {};  // From an output's to the resident tensor's.
  Lifetime expires_in = std::nullopt;
};

// What a call has to do with resident tensors.
struct Residency {
  std::map<std::string, std::string> inputs = {};  // From an input's name to the tensor's.
  KeptOutputs keep = {};

  bool empty() const { return inputs.empty() && keep.names.empty(); }
};

}  // namespace opserve
