#include "server/engine/call_memory.h"

#include <algorithm>
#include <cstring>

#include "core/exec/shareable_memory.h"
#include "core/status.h"

namespace opserve {
namespace {

bool IsBounded(const Tensor& output) {
  return !output.ranges.empty() &&
         std::ranges::none_of(output.ranges, [](DimRange range) { return range.max < 0; });
}

absl::Status Reserve(const OpInfo& info, Allocator& allocator, Tensor& output) {
  if (info.allocates_outputs) return absl::OkStatus();
  if (!IsFullyKnown(output.shape)) {
    const bool is_bounded = IsBounded(output);
    if (info.shape_source == ShapeSource::kKernel && !is_bounded) return absl::OkStatus();
    if (info.shape_source == ShapeSource::kInputShapes ||
        info.shape_source == ShapeSource::kInputValues) {
      return InvalidArgument("its size is not known, though subTypeOfInferShape says that it is",
                             kHowToDescribeOutputs);
    }
    if (!is_bounded) return InvalidArgument("it has no size or range", kHowToDescribeOutputs);
    std::ranges::transform(output.ranges, output.shape.begin(), &DimRange::max);
  }
  OPSERVE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(output.dtype, output.shape));
  OPSERVE_ASSIGN_OR_RETURN(output.data, allocator.Allocate(bytes));
  return absl::OkStatus();
}

absl::Status Finish(const Port& port, Tensor& output) {
  output.ranges.clear();
  const absl::StatusOr<size_t> bytes = ByteSize(output.dtype, output.shape);
  if (!bytes.ok()) return Internal("that is no tensor: ", bytes.status().message());
  if (!port.dtypes.Contains(output.dtype)) {
    return Internal("its prototype allows only ", port.dtypes.ToString());
  }
  if (*bytes > output.data.size()) {
    return Internal("that takes ", *bytes, " bytes, but ", output.data.size(), " were allocated");
  }
  if (!output.data) output.data = Buffer::CopyOf(nullptr, 0);
  if (*bytes < output.data.size()) output.data = output.data.Slice(0, *bytes);
  return absl::OkStatus();
}

}  // namespace

absl::Status MoveData(Tensor& tensor, Allocator& allocator, Parallel& pool) {
  absl::StatusOr<Buffer> copy = allocator.Allocate(tensor.data.size());
  if (!copy.ok()) return WithContext(Cat("a copy of \"", tensor.name, "\""), copy.status());
  pool.ForEachByteRange(copy->size(), [&](size_t offset, size_t size) {
    std::memcpy(copy->data() + offset, tensor.data.data() + offset, size);
  });
  tensor.data = *std::move(copy);
  return absl::OkStatus();
}

absl::Status PrepareInputs(BoundCall& call, InputUse use, Allocator& allocator, Parallel& pool) {
  const bool may_write = use != InputUse::kReads;
  size_t constants = 0;
  for (Tensor& input : call.inputs.tensors) {
    if (may_write && ShareableFile::Of(input.data) != nullptr &&
        ++constants <= ShareableFile::kMostInACall) {
      if (use == InputUse::kMayWriteAndMapsConstants) continue;
      OPSERVE_ASSIGN_OR_RETURN(input.data, MapPrivately(input.data));
    } else if (input.data && (!input.data.IsAligned() || !allocator.Accepts(input.data) ||
                              (may_write && input.data.IsShared()))) {
      OPSERVE_RETURN_IF_ERROR(MoveData(input, allocator, pool));
    }
  }
  return absl::OkStatus();
}

absl::Status ReserveOutputs(BoundCall& call, Allocator& allocator) {
  for (Tensor& output : call.outputs.tensors) {
    if (const absl::Status status = Reserve(call.prototype->info, allocator, output);
        !status.ok()) {
      return WithContext(Cat("output \"", output.name, "\" ", TypeAndShape(output)), status);
    }
  }
  return absl::OkStatus();
}

void ClearOutputs(BoundCall& call, Parallel& pool) {
  if (call.prototype->info.writes_every_byte) return;
  for (const Tensor& output : call.outputs.tensors) {
    pool.ForEachByteRange(output.data.size(), [&](size_t offset, size_t size) {
      std::memset(output.data.data() + offset, 0, size);
    });
  }
}

absl::Status FinishOutputs(BoundCall& call) {
  auto output = call.outputs.tensors.begin();
  for (size_t port = 0; port < call.prototype->outputs.size(); ++port) {
    for (uint32_t i = 0; i < call.outputs.count_by_port[port]; ++i, ++output) {
      const absl::Status status = Finish(call.prototype->outputs[port], *output);
      if (status.ok()) continue;
      return WithContext(
          Cat("the kernel left output \"", output->name, "\" as ", TypeAndShape(*output)), status);
    }
  }
  return absl::OkStatus();
}

}  // namespace opserve
