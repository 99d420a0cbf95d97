#include "core/tensor.h"

#include "core/limits.h"
#include "core/status.h"

namespace opserve {
namespace {

std::string DimToString(const Tensor& tensor, size_t axis) {
  if (tensor.shape[axis] != kUnknownDim) return Cat(tensor.shape[axis]);
  if (axis >= tensor.ranges.size() || tensor.ranges[axis] == DimRange{}) return "?";
  const DimRange range = tensor.ranges[axis];
  return Cat(range.min, "..", range.max == kUnknownDim ? "" : Cat(range.max));
}

absl::Status CheckRanges(const Tensor& tensor) {
  if (tensor.ranges.empty()) return absl::OkStatus();
  if (HasUnknownRank(tensor.shape) || tensor.ranges.size() != tensor.shape.size()) {
    return InvalidArgument("shape ", ShapeToString(tensor.shape), " comes with ",
                           tensor.ranges.size(), " ranges; give one for each dim, or none");
  }
  for (size_t axis = 0; axis < tensor.ranges.size(); ++axis) {
    const auto [min, max] = tensor.ranges[axis];
    const int64_t example = tensor.shape[axis] == kUnknownDim ? min : tensor.shape[axis];
    if (min < 0 || example < min || (max != kUnknownDim && example > max)) {
      return InvalidArgument("the range ", min, "..", max, " does not fit axis ", axis,
                             " of shape ", ShapeToString(tensor.shape),
                             "; use 0 <= min <= max, or a max of -1 for no bound");
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::string TypeAndShape(const Tensor& tensor) {
  std::string text = DTypeName(tensor.dtype);
  if (HasUnknownRank(tensor.shape)) return text + "[...]";
  if (tensor.shape.size() > limits::kMaxRank) return text + ShapeToString(tensor.shape);
  text += '[';
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    absl::StrAppend(&text, axis == 0 ? "" : ",", DimToString(tensor, axis));
  }
  return text + ']';
}

absl::Status CheckTensor(const Tensor& tensor) {
  OPSERVE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(tensor.dtype, tensor.shape));
  if (tensor.data.size() != bytes) {
    return InvalidArgument(TypeAndShape(tensor), " takes ", bytes, " bytes, but the data has ",
                           tensor.data.size());
  }
  return CheckRanges(tensor);
}

absl::Status CheckPartialTensor(const Tensor& tensor) {
  if (tensor.data || SizeOf(tensor.dtype) == 0) return CheckTensor(tensor);
  OPSERVE_RETURN_IF_ERROR(CheckPartialShape(tensor.shape));
  return CheckRanges(tensor);
}

}  // namespace opserve
