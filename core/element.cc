#include "core/element.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/status.h"

namespace opserve {
namespace {

static_assert(std::endian::native == std::endian::little, "Tensor data is little-endian");

// Holds every 64-bit integer and every double exactly, on x86-64 and AArch64.
using Real = long double;

// An IEEE 754 binary format.
struct FloatLayout {
  int exponent_bits;
  int mantissa_bits;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  uint64_t infinity() const { return ((uint64_t{1} << exponent_bits) - 1) << mantissa_bits; }
  uint64_t sign() const { return uint64_t{1} << (exponent_bits + mantissa_bits); }
};

FloatLayout LayoutOf(DType dtype) {
  if (dtype == DType::kFloat16) return {5, 10};
  if (dtype == DType::kBfloat16) return {8, 7};
  return dtype == DType::kFloat ? FloatLayout{8, 23} : FloatLayout{11, 52};
}

DType PartOf(DType complex) {
  return complex == DType::kComplex64 ? DType::kFloat : DType::kDouble;
}

uint64_t LoadBits(DType dtype, const std::byte* source) {
  uint64_t bits = 0;
  std::memcpy(&bits, source, SizeOf(dtype));
  return bits;
}

double LoadFloat(DType dtype, const std::byte* source) {
  const FloatLayout layout = LayoutOf(dtype);
  const uint64_t bits = LoadBits(dtype, source);
  const uint64_t magnitude = bits & ~layout.sign();
  const double sign = (bits & layout.sign()) != 0 ? -1 : 1;
  if (magnitude > layout.infinity()) return std::numeric_limits<double>::quiet_NaN();
  if (magnitude == layout.infinity()) return sign * std::numeric_limits<double>::infinity();
  const int exponent = std::max(1, static_cast<int>(magnitude >> layout.mantissa_bits));
  const uint64_t significand =
      magnitude - (static_cast<uint64_t>(exponent - 1) << layout.mantissa_bits);
  return sign * std::ldexp(static_cast<double>(significand),
                           exponent - layout.bias() - layout.mantissa_bits);
}

// A significand that rounds up to the next power of two carries into the exponent by itself.
uint64_t RoundMagnitude(Real magnitude, FloatLayout layout) {
  if (magnitude == 0) return 0;
  const int exponent = std::max(std::ilogb(magnitude), 1 - layout.bias());
  const Real significand = std::nearbyint(std::ldexp(magnitude, layout.mantissa_bits - exponent));
  return (static_cast<uint64_t>(exponent + layout.bias() - 1) << layout.mantissa_bits) +
         static_cast<uint64_t>(significand);
}

absl::Status DoesNotFit(Real value, DType dtype) {
  const bool is_whole = std::fabs(value) < 0x1p64L && value == std::trunc(value);
  const std::string text = is_whole
                               ? Cat(value < 0 ? "-" : "", static_cast<uint64_t>(std::fabs(value)))
                               : Cat(static_cast<double>(value));
  return InvalidArgument(text, " does not fit ", DTypeName(dtype));
}

absl::Status StoreFloat(Real value, DType dtype, std::byte* target, Underflow underflow) {
  const FloatLayout layout = LayoutOf(dtype);
  uint64_t bits = layout.infinity();
  if (std::isnan(value)) {
    bits |= uint64_t{1} << (layout.mantissa_bits - 1);
  } else if (std::isfinite(value)) {
    bits = RoundMagnitude(std::fabs(value), layout);
    if (bits >= layout.infinity()) return DoesNotFit(value, dtype);
    if (bits == 0 && value != 0 && underflow == Underflow::kRefuse) {
      return InvalidArgument(DoesNotFit(value, dtype).message(), ", where it would be 0");
    }
  }
  if (std::signbit(value)) bits |= layout.sign();
  std::memcpy(target, &bits, SizeOf(dtype));
  return absl::OkStatus();
}

absl::Status StoreInteger(Real value, DType dtype, std::byte* target) {
  const bool is_signed = KindOf(dtype) == DTypeKind::kSigned;
  const int width = dtype == DType::kBool ? 1 : static_cast<int>(SizeOf(dtype)) * 8;
  const Real end = std::ldexp(Real{1}, is_signed ? width - 1 : width);
  if (value != std::trunc(value) || value >= end || value < (is_signed ? -end : 0)) {
    return DoesNotFit(value, dtype);
  }
  const uint64_t bits =
      value < 0 ? static_cast<uint64_t>(static_cast<int64_t>(value)) : static_cast<uint64_t>(value);
  std::memcpy(target, &bits, SizeOf(dtype));
  return absl::OkStatus();
}

std::complex<Real> Widen(const Element& value) {
  return std::visit([](auto held) { return std::complex<Real>(held); }, value);
}

}  // namespace

Element LoadElement(DType dtype, const std::byte* source) {
  switch (KindOf(dtype)) {
    case DTypeKind::kBool:
      return LoadBits(dtype, source) != 0;
    case DTypeKind::kUnsigned:
      return LoadBits(dtype, source);
    case DTypeKind::kSigned: {
      const size_t spare_bits = 64 - (SizeOf(dtype) * 8);
      return static_cast<int64_t>(LoadBits(dtype, source) << spare_bits) >> spare_bits;
    }
    case DTypeKind::kComplex: {
      const DType part = PartOf(dtype);
      return std::complex(LoadFloat(part, source), LoadFloat(part, source + SizeOf(part)));
    }
    default:
      return LoadFloat(dtype, source);
  }
}

absl::Status StoreElement(const Element& value, DType dtype, std::byte* target,
                          Underflow underflow) {
  const std::complex<Real> number = Widen(value);
  if (KindOf(dtype) == DTypeKind::kComplex) {
    const DType part = PartOf(dtype);
    OPSERVE_RETURN_IF_ERROR(StoreFloat(number.real(), part, target, underflow));
    return StoreFloat(number.imag(), part, target + SizeOf(part), underflow);
  }
  if (number.imag() != 0) return InvalidArgument("a complex value does not fit ", DTypeName(dtype));
  if (KindOf(dtype) == DTypeKind::kFloat)
    return StoreFloat(number.real(), dtype, target, underflow);
  return StoreInteger(number.real(), dtype, target);
}

}  // namespace opserve
