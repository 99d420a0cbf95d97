#include "server/engine/cost.h"

#include <algorithm>

#include "core/exec/parallel.h"
#include "core/status.h"

namespace opserve {
namespace {

constexpr double kHugeCost = 0x1p50;

// The most elements that a tensor may turn out to have.
double MostElements(const Tensor& tensor) {
  double count = 1;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const bool has_range = tensor.shape[axis] < 0 && axis < tensor.ranges.size();
    const int64_t most = has_range ? tensor.ranges[axis].max : tensor.shape[axis];
    count = std::min(count * (most < 0 ? kHugeCost : static_cast<double>(most)), kHugeCost);
  }
  return count;
}

}  // namespace

int64_t EstimateCost(const OpInfo& info, std::span<const Tensor> tensors) {
  double elements = 0;
  for (const Tensor& tensor : tensors) elements += MostElements(tensor);
  return static_cast<int64_t>(
      std::min(elements * static_cast<double>(info.cost_per_element), kHugeCost));
}

int64_t EstimateCost(const BoundCall& call) {
  const OpInfo& info = call.prototype->info;
  const std::span inputs(call.inputs.tensors);
  const size_t skimmed = info.skims_first_input && !inputs.empty() ? 1 : 0;
  return EstimateCost(info, inputs.subspan(skimmed)) + EstimateCost(info, call.outputs.tensors);
}

// Two additions for each byte take about as long as this thread has just spent receiving the
// inputs, and find them in its cache.
bool IsCheap(const BoundCall& call, int64_t cost) {
  constexpr size_t kMostInPlace = size_t{2} << 20;
  size_t bytes = 0;
  for (const Tensor& input : call.inputs.tensors) bytes += input.data.size();
  return std::cmp_less_equal(cost, kCostWorthAThread + std::min(2 * bytes, kMostInPlace));
}

double CountMultiplications(const BoundCall& call) {
  const std::string& op_type = call.prototype->op_type;
  const std::vector<Tensor>& inputs = call.inputs.tensors;
  const bool is_product = op_type == "MatMulV2" || op_type == "BatchMatMulV2";
  if (!is_product && !op_type.starts_with("Conv2D") && !op_type.starts_with("Conv3D")) return 0;
  const Tensor& y = call.outputs.tensors[0];
  if (MostElements(y) == 0) return 0;
  if (is_product) {
    const Dims& a = inputs[0].shape;
    const int64_t depth = a.back() * a.rbegin()[1] / y.shape.rbegin()[1];
    return MostElements(y) * static_cast<double>(depth);
  }
  // The whole filter is used once at each position.
  const bool is_transposed = op_type.ends_with("Transpose");
  const Tensor& positions = is_transposed ? inputs[1] : y;
  const size_t axis = std::get<std::string>(*call.FindAttr("data_format")).find('C');
  return MostElements(positions) /
         static_cast<double>(std::max<int64_t>(positions.shape[axis], 1)) *
         MostElements(inputs[is_transposed ? 2 : 1]);
}

absl::StatusOr<int64_t> CountBlocks(const BoundCall& call, int64_t cost) {
  constexpr int64_t kMostBlocks = 256;
  const OpInfo& info = call.prototype->info;
  if (!info.RunsInBlocks() || call.inputs.tensors.empty()) return 1;
  const Tensor& first = call.inputs.tensors.front();
  if (std::cmp_greater_equal(info.block_axis, first.shape.size())) {
    return InvalidArgument("input \"", first.name, "\" has rank ", first.shape.size(),
                           ", but the operator splits it along axis ", info.block_axis);
  }
  const int64_t extent =
      info.block_axis < 0 ? ElementCount(first.shape).value_or(0) : first.shape[info.block_axis];
  return std::clamp<int64_t>(std::min(cost / kCostWorthAThread, extent), 1, kMostBlocks);
}

}  // namespace opserve
