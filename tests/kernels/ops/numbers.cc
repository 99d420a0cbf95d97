#include "tests/kernels/ops/numbers.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>
#include <variant>

#include "core/element.h"

namespace opserve::testing {
namespace {

constexpr double kWrong = std::numeric_limits<double>::infinity();

bool IsInexact(DType dtype) {
  return KindOf(dtype) == DTypeKind::kFloat || KindOf(dtype) == DTypeKind::kComplex;
}

Tensor Uninitialized(DType dtype, Dims shape) {
  Buffer data = HeapAllocator().Allocate(ByteSize(dtype, shape).value()).value();
  return {.dtype = dtype, .shape = std::move(shape), .data = std::move(data)};
}

Element ToElement(DType dtype, Number value) {
  if (KindOf(dtype) == DTypeKind::kComplex) return std::complex<double>(value);
  if (KindOf(dtype) == DTypeKind::kFloat) return static_cast<double>(value.real());
  if (value.real() < 0) return static_cast<int64_t>(value.real());
  return static_cast<uint64_t>(value.real());
}

// The gap between neighbouring values of a float or complex dtype, at `magnitude`.
long double UlpAt(DType dtype, long double magnitude) {
  const auto ulp = [&](int fraction_bits, int min_exponent) {
    return std::scalbn(1.0L, std::max(std::ilogb(magnitude), min_exponent) - fraction_bits);
  };
  if (dtype == DType::kFloat16) return ulp(10, -14);
  if (dtype == DType::kBfloat16) return ulp(7, -126);
  if (dtype == DType::kFloat || dtype == DType::kComplex64) return ulp(23, -126);
  return ulp(52, -1022);
}

double ErrorOf(DType dtype, long double actual, long double exact, long double magnitude) {
  if (actual == exact) return std::signbit(actual) == std::signbit(exact) ? 0 : 1;
  if (std::isnan(actual) && std::isnan(exact)) return 0;
  if (!IsInexact(dtype) || !std::isfinite(actual) || !std::isfinite(exact)) return kWrong;
  return static_cast<double>(std::abs(actual - exact) / UlpAt(dtype, magnitude));
}

}  // namespace

std::vector<Number> NumbersOf(const Tensor& tensor) {
  const size_t size = SizeOf(tensor.dtype);
  std::vector<Number> numbers(tensor.data.size() / size);
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = std::visit([](auto value) { return Number(value); },
                            LoadElement(tensor.dtype, tensor.data.data() + i * size));
  }
  return numbers;
}

Tensor TensorOf(DType dtype, Dims shape, const std::vector<Number>& values) {
  Tensor tensor = Uninitialized(dtype, std::move(shape));
  const size_t size = SizeOf(dtype);
  if (values.size() * size != tensor.data.size()) throw std::invalid_argument("wrong value count");
  for (size_t i = 0; i < values.size(); ++i) {
    const absl::Status status =
        StoreElement(ToElement(dtype, values[i]), dtype, tensor.data.data() + i * size);
    if (!status.ok()) throw std::invalid_argument(status.ToString());
  }
  return tensor;
}

Tensor RandomTensor(DType dtype, const Dims& shape, double bound, std::mt19937_64& random) {
  Tensor tensor = Uninitialized(dtype, shape);
  if (IsInexact(dtype)) {
    std::uniform_real_distribution<double> part(-bound, bound);
    // Converting is slow. A prime period lines up with no vector or block.
    constexpr int64_t kPeriod = 4099;
    std::vector<Number> values(std::min(ElementCount(shape).value(), kPeriod));
    for (Number& value : values) value = {part(random), part(random)};
    const Buffer period = TensorOf(dtype, {std::ssize(values)}, values).data;
    for (size_t at = 0; at < tensor.data.size(); at += period.size()) {
      std::copy_n(period.data(), std::min(period.size(), tensor.data.size() - at),
                  tensor.data.data() + at);
    }
    return tensor;
  }
  const uint8_t mask = dtype == DType::kBool ? 1 : 0xFF;
  for (uint8_t& byte : tensor.data.As<uint8_t>()) byte = random() & mask;
  return tensor;
}

Exact ExactOf(const Tensor& tensor) { return {tensor.dtype, tensor.shape, NumbersOf(tensor)}; }

Error WorstError(const Tensor& actual, const std::vector<Number>& exact,
                 long double least_magnitude) {
  const std::vector<Number> values = NumbersOf(actual);
  Error worst;
  for (size_t i = 0; i < values.size(); ++i) {
    const long double magnitude =
        std::max({std::abs(exact[i].real()), std::abs(exact[i].imag()), least_magnitude});
    double ulps = ErrorOf(actual.dtype, values[i].real(), exact[i].real(), magnitude);
    if (KindOf(actual.dtype) == DTypeKind::kComplex) {
      ulps = std::max(ulps, ErrorOf(actual.dtype, values[i].imag(), exact[i].imag(), magnitude));
    }
    if (ulps > worst.ulps) worst = {ulps, i};
  }
  return worst;
}

}  // namespace opserve::testing
