#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "core/buffer.h"
#include "core/status.h"

namespace opserve::ir {

// Counts a growing use of the heap in a budget, until it is destroyed.
class HeapCharge {
 public:
  explicit HeapCharge(Allocator& budget) : budget_(budget) {}

  absl::Status Add(size_t bytes) {
    constexpr size_t kBytesChargedAtOnce = size_t{256} << 10;
    uncharged_ += bytes;
    if (uncharged_ < kBytesChargedAtOnce) return absl::OkStatus();
    OPSERVE_ASSIGN_OR_RETURN(std::shared_ptr<void> charge,
                             budget_.Charge(std::exchange(uncharged_, 0)));
    charges_.push_back(std::move(charge));
    return absl::OkStatus();
  }

 private:
  Allocator& budget_;
  size_t uncharged_ = 0;
  std::vector<std::shared_ptr<void>> charges_;
};

}  // namespace opserve::ir
