// What built-ins can do for tensors whose channels come last, which no fusion is needed for.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "server/model/fusions/layout.h"
#include "server/model/run/node_kernel.h"

namespace opserve {

// The layout in which a Transpose's output is its input's memory, if there is one.
std::optional<Layout> LayoutOfTransposed(DimsView shape, Layout layout, const Tensor& order);

// The same call as it looks in memory, for an operator that treats all axes alike.
struct CallInMemory {
  std::vector<Tensor> inputs;
  std::vector<size_t> images;  // The inputs whose channels then have to come last.
  size_t axes = 0;             // The input that names axes, and has other values now.
};
std::optional<CallInMemory> InMemoryOrder(const ir::Node& node, std::vector<Tensor> inputs);

// The kernel that changes a layout, and the inputs with which it gives `to`.
const NodeKernel& LayoutKernel();
std::vector<Tensor> InputsForLayout(const Tensor& tensor, Layout to);

}  // namespace opserve
