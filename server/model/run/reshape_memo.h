#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "server/model/run/program.h"

namespace opserve {

// What nodes have been reshaped to for one plan. A model's layers repeat, so most are known.
class ReshapeMemo {
 public:
  using Inputs = std::span<const Tensor* const>;
  using Reshaped = std::shared_ptr<const NodeKernel::Reshaped>;

  // Null if no twin of it had inputs that its shape function cannot tell from these.
  Reshaped Find(const Program::Instruction& instruction, Inputs inputs);
  // REQUIRES: the last Find was for these, and failed.
  void Keep(Inputs inputs, Reshaped reshaped);

 private:
  struct Entry {
    Reshaped reshaped;
    absl::InlinedVector<Buffer, 2> values_read;
  };

  std::vector<int64_t> key_;
  absl::flat_hash_map<std::vector<int64_t>, std::vector<Entry>> entries_;
};

}  // namespace opserve
