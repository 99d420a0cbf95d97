// The copy behind every operator that rearranges elements. It sees only their size.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "cpu_context.h"

namespace aicpu {

// Some elements of a tensor, as an array of any rank.
struct View {
  struct Axis {
    int64_t size;
    int64_t stride;  // In elements. May be 0 or negative.
  };

  // All of the tensor, in its own shape or in another with as many elements.
  explicit View(const Tensor& tensor);
  View(const Tensor& tensor, const std::vector<int64_t>& dims);

  // The element at `value`, in every position of `shape`.
  View(const void* value, const View& shape);

  // Keeps `size` positions of the axis: start, start + step... REQUIRES: all are in the tensor.
  void Narrow(size_t axis, int64_t start, int64_t size, int64_t step = 1);

  std::byte* data;
  int64_t element_size;
  int64_t offset = 0;  // Of the first element. Apart from `data`, since there may be none.
  std::vector<Axis> axes;
};

struct StridedCopy {
  View from;
  View to;
};

// Does the copies in any order, on the pool. Returns a kernel status.
//
// REQUIRES: the views of a copy have the same sizes, and each `to` is in row-major order; no
// element is written twice, or both read and written.
uint32_t CopyAll(const CpuKernelContext& ctx, std::span<const StridedCopy> copies);

uint32_t Copy(const CpuKernelContext& ctx, View from, View to);

// Sets every element of `tensor` to the one at `value`.
uint32_t FillWith(const CpuKernelContext& ctx, const void* value, const Tensor& tensor);

}  // namespace aicpu
