#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/exec/parallel.h"
#include "core/tensor.h"

namespace opserve {

// The values that a request's list of tensors still lacks when it reaches the service. Large
// payloads wait for a thread that has time to copy them, and for the memory that the operator
// needs; resident tensors are only named. Tensors go by their place in that list.
class LateValues {
 public:
  // Copies `size` bytes of a payload, from `offset` on. Called from several threads at once.
  using Payload = std::function<void(size_t offset, size_t size, std::byte* target)>;

  struct Resident {
    size_t index = 0;
    std::string name;
    std::optional<Format> format = std::nullopt;  // In place of its own.
  };

  // REQUIRES: the tensor has memory for all `bytes` of the payload.
  void AddPayload(size_t index, size_t bytes, Payload payload);
  void AddResident(Resident resident) { residents_.push_back(std::move(resident)); }

  size_t bytes_to_copy() const { return bytes_to_copy_; }
  const std::vector<Resident>& residents() const { return residents_; }

  // Gives the tensors that await a payload memory that `allocator` accepts.
  absl::Status Redirect(std::span<Tensor> tensors, Allocator& allocator) const;

  // With the help of any `pool`. That lets go of the message which holds the payloads. It is
  // outside the budget, so it must not be held for as long as a client likes.
  void CopyPayloads(std::span<const Tensor> tensors, Parallel* pool = nullptr);

 private:
  std::vector<std::pair<size_t, Payload>> payloads_;
  size_t bytes_to_copy_ = 0;
  std::vector<Resident> residents_;
};

}  // namespace opserve
