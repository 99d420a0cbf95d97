#include "core/shape.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "core/limits.h"
#include "core/status.h"

namespace opserve {
namespace {

// Leaves room to round a size up, and to add sizes, without a further check.
constexpr int64_t kMaxBytes = int64_t{1} << 60;

absl::Status CheckRank(DimsView shape) {
  if (shape.size() <= limits::kMaxRank) return absl::OkStatus();
  return InvalidArgument("rank ", shape.size(), " is above the limit of ", limits::kMaxRank);
}

}  // namespace

bool HasUnknownRank(DimsView shape) { return shape.size() == 1 && shape[0] == kUnknownRank; }

bool IsFullyKnown(DimsView shape) {
  return std::ranges::all_of(shape, [](int64_t dim) { return dim >= 0; });
}

bool ShapeMatches(DimsView pattern, DimsView actual) {
  return HasUnknownRank(pattern) ||
         std::ranges::equal(pattern, actual, [](int64_t wanted, int64_t dim) {
           return wanted == kUnknownDim || wanted == dim;
         });
}

std::optional<int64_t> ElementCount(DimsView shape) {
  int64_t nonzero_product = 1;
  bool is_empty = false;
  for (const int64_t dim : shape) {
    if (dim < 0) return std::nullopt;
    if (dim == 0) {
      is_empty = true;
    } else if (__builtin_mul_overflow(nonzero_product, dim, &nonzero_product)) {
      return std::nullopt;
    }
  }
  return is_empty ? 0 : nonzero_product;
}

absl::StatusOr<size_t> ByteSize(DType dtype, DimsView shape) {
  const auto element_size = static_cast<int64_t>(SizeOf(dtype));
  if (element_size == 0) return InvalidArgument(DTypeName(dtype), " is not a tensor dtype");
  OPSERVE_RETURN_IF_ERROR(CheckRank(shape));
  const std::optional<int64_t> count = ElementCount(shape);
  int64_t bytes = 0;
  if (!count || __builtin_mul_overflow(*count, element_size, &bytes) || bytes > kMaxBytes) {
    return InvalidArgument(
        "shape ", ShapeToString(shape),
        IsFullyKnown(shape) ? " has too many elements to address" : " has a negative dim");
  }
  return static_cast<size_t>(bytes);
}

absl::Status CheckPartialShape(DimsView shape) {
  if (HasUnknownRank(shape)) return absl::OkStatus();
  OPSERVE_RETURN_IF_ERROR(CheckRank(shape));
  Dims known;
  for (const int64_t dim : shape) {
    if (dim < kUnknownDim) {
      return InvalidArgument("shape ", ShapeToString(shape), " has the negative dim ", dim,
                             "; an unknown dim is -1, and an unknown rank is [-2]");
    }
    if (dim != kUnknownDim) known.push_back(dim);
  }
  if (ElementCount(known)) return absl::OkStatus();
  return InvalidArgument("shape ", ShapeToString(shape), " has too many elements to address");
}

std::string ShapeToString(DimsView shape) {
  const DimsView shown = shape.first(std::min(shape.size(), limits::kMaxRank));
  return Cat("[", absl::StrJoin(shown, ","), shown.size() < shape.size() ? ",...]" : "]");
}

}  // namespace opserve
