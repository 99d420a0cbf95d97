#include "client/cli/input/generated_values.h"

#include <random>

#include "core/element.h"
#include "core/exec/machine.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

absl::Status Generate(Tensor& input, std::mt19937& random) {
  if (!IsFullyKnown(input.shape)) {
    Tensor example = {.dtype = input.dtype == DType::kUndefined ? DType::kFloat : input.dtype,
                      .shape = input.shape};
    for (int64_t& dim : example.shape) dim = dim < 0 ? 1 : dim;
    return InvalidArgument("it is ", TypeAndShape(input), "; give all its dims, as in ",
                           Printable(input.name), "=", TypeAndShape(example), ", or a file");
  }
  OPSERVE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(input.dtype, input.shape));
  if (bytes > AvailableMemory() / 2) {
    return ResourceExhausted("it needs ", FormatBytes(bytes), ", more than half of the memory");
  }
  OPSERVE_ASSIGN_OR_RETURN(input.data, HeapAllocator().Allocate(bytes));
  input.ranges.clear();
  const DTypeKind kind = KindOf(input.dtype);
  const bool is_spread = kind == DTypeKind::kFloat || kind == DTypeKind::kComplex;
  std::uniform_real_distribution<double> spread(-1, 1);
  for (size_t at = 0; at < bytes; at += SizeOf(input.dtype)) {
    OPSERVE_RETURN_IF_ERROR(StoreElement(is_spread ? Element(spread(random)) : Element(int64_t{1}),
                                         input.dtype, input.data.data() + at, Underflow::kToZero));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status GenerateValues(std::span<Tensor> inputs) {
  std::mt19937 random;
  for (Tensor& input : inputs) {
    if (input.data) continue;
    OPSERVE_RETURN_IF_ERROR(WithContext(Cat("input ", Quote(input.name)), Generate(input, random)));
  }
  return absl::OkStatus();
}

}  // namespace opserve::cli
