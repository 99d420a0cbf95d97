#include "sdk/check/random_tensor.h"

#include <cmath>

#include "client/cli/backends/local_setup.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve::cli {

std::mt19937_64 RandomFor(const std::string& name, uint64_t seed) {
  const std::string text = Cat(seed, " ", name);
  std::seed_seq sequence(text.begin(), text.end());
  return std::mt19937_64(sequence);
}

absl::Status FillTensor(Tensor& tensor, absl::FunctionRef<Element(size_t position)> element) {
  if (!IsFullyKnown(tensor.shape)) return InvalidArgument("it needs a full shape");
  OPSERVE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(tensor.dtype, tensor.shape));
  if (bytes > LocalMemoryLimit() / 4)
    return ResourceExhausted("it would take ", FormatBytes(bytes));
  OPSERVE_ASSIGN_OR_RETURN(tensor.data, HeapAllocator().Allocate(bytes));
  const size_t size = SizeOf(tensor.dtype);
  for (size_t i = 0; i < bytes / size; ++i) {
    OPSERVE_RETURN_IF_ERROR(
        StoreElement(element(i), tensor.dtype, tensor.data.data() + i * size, Underflow::kToZero));
  }
  return absl::OkStatus();
}

absl::Status FillFromRange(Tensor& tensor, double least, double most, std::mt19937_64 random) {
  const DTypeKind kind = KindOf(tensor.dtype);
  const bool is_whole = kind != DTypeKind::kFloat && kind != DTypeKind::kComplex;
  if (kind == DTypeKind::kBool) least = std::max(least, 0.0), most = std::min(most, 1.0);
  // A range such as [0.1, 1] is often given for all dtypes alike.
  if (is_whole && std::ceil(least) <= most) least = std::ceil(least);
  if (is_whole) least = std::floor(least), most = std::floor(most);
  if (!(least <= most)) return InvalidArgument("its range must be [least, most]");
  const auto draw = [&] {
    const double share = static_cast<double>(random() >> 11) * 0x1p-53;
    return is_whole ? std::min(std::floor(std::lerp(least, most + 1, share)), most)
                    : std::lerp(least, most, share);
  };
  return FillTensor(tensor, [&](size_t /*position*/) {
    return kind == DTypeKind::kComplex ? Element(std::complex{draw(), draw()}) : Element(draw());
  });
}

}  // namespace opserve::cli
