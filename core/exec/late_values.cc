#include "core/exec/late_values.h"

#include <utility>

#include "core/status.h"

namespace opserve {

void LateValues::AddPayload(size_t index, size_t bytes, Payload payload) {
  payloads_.emplace_back(index, std::move(payload));
  bytes_to_copy_ += bytes;
}

absl::Status LateValues::Redirect(std::span<Tensor> tensors, Allocator& allocator) const {
  for (const auto& [index, payload] : payloads_) {
    Buffer& target = tensors[index].data;
    if (allocator.Accepts(target)) continue;
    const size_t size = std::exchange(target, {}).size();  // The budget need not hold both.
    OPSERVE_ASSIGN_OR_RETURN(target, allocator.Allocate(size));
  }
  return absl::OkStatus();
}

void LateValues::CopyPayloads(std::span<const Tensor> tensors, Parallel* pool) {
  for (const auto& entry : std::exchange(payloads_, {})) {
    const Buffer& target = tensors[entry.first].data;
    const auto copy = [&](size_t offset, size_t size) {
      entry.second(offset, size, target.data() + offset);
    };
    pool == nullptr ? copy(0, target.size()) : pool->ForEachByteRange(target.size(), copy);
  }
  bytes_to_copy_ = 0;
}

}  // namespace opserve
