#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "cpu_types.h"

namespace aicpu {

// A tensor's dims and format. Copies share their state.
class OPSERVE_API TensorShape {
 public:
  // The rank.
  int32_t GetDims() const;
  std::vector<int64_t> GetDimSizes() const;
  // 0 if `index` is out of range.
  int64_t GetDimSize(int32_t index) const;
  // On an output, sets the shape that the client gets. It must fit the output's memory.
  void SetDimSizes(const std::vector<int64_t>& dims);
  // 1 for a scalar; -1 if a dim is negative or the count overflows.
  int64_t NumElements() const;

  Format GetFormat() const;
  void SetFormat(Format format);

  // True on an output whose final shape is for the kernel to set.
  bool GetUnknownRank() const;
  void SetUnknownRank(bool unknown_rank);

  struct Impl;
  explicit TensorShape(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
  Impl& impl() const { return *impl_; }

 private:
  std::shared_ptr<Impl> impl_;
};

}  // namespace aicpu
