// The C++ types of tensor elements, and the way from a dtype to its type.
#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "cpu_tensor.h"
#include "kernel_log.h"
#include "status.h"

namespace aicpu {

// The narrow floats are only stored; all arithmetic on them is done in float.
enum class Float16 : uint16_t {};
enum class BFloat16 : uint16_t {};

template <typename T>
concept NarrowFloat = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <typename T>
concept ComplexNumber = std::is_same_v<T, std::complex<typename T::value_type>>;

// The type of a complex number's parts; any other type itself.
template <typename T>
using PartOf =
    std::conditional_t<std::is_same_v<T, std::complex<float>>, float,
                       std::conditional_t<std::is_same_v<T, std::complex<double>>, double, T>>;

// The type that elements of type T are computed in.
template <typename T>
using Wide = std::conditional_t<NarrowFloat<T>, float, T>;

// For formulas whose bits do not depend on the sign.
template <typename T>
using Signless = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                             std::type_identity<T>>::type;

template <typename T>
consteval DataType DataTypeOf() {
  if (std::is_same_v<T, Float16>) return DT_FLOAT16;
  if (std::is_same_v<T, BFloat16>) return DT_BF16;
  if (std::is_same_v<T, float>) return DT_FLOAT;
  if (std::is_same_v<T, double>) return DT_DOUBLE;
  if (std::is_same_v<T, int8_t>) return DT_INT8;
  if (std::is_same_v<T, int16_t>) return DT_INT16;
  if (std::is_same_v<T, int32_t>) return DT_INT32;
  if (std::is_same_v<T, int64_t>) return DT_INT64;
  if (std::is_same_v<T, uint8_t>) return DT_UINT8;
  if (std::is_same_v<T, uint16_t>) return DT_UINT16;
  if (std::is_same_v<T, uint32_t>) return DT_UINT32;
  if (std::is_same_v<T, uint64_t>) return DT_UINT64;
  if (std::is_same_v<T, std::complex<float>>) return DT_COMPLEX64;
  if (std::is_same_v<T, std::complex<double>>) return DT_COMPLEX128;
  return DT_UNDEFINED;
}

// A set of element types. `|` joins two.
template <typename... Ts>
struct Types {
  template <typename... Others>
  constexpr Types<Ts..., Others...> operator|(Types<Others...> /*others*/) const {
    return {};
  }
};

inline constexpr Types<Float16, BFloat16, float, double> kFloatTypes;
inline constexpr Types<int8_t, int16_t, int32_t, int64_t> kSignedTypes;
inline constexpr Types<uint8_t, uint16_t, uint32_t, uint64_t> kUnsignedTypes;
inline constexpr Types<std::complex<float>, std::complex<double>> kComplexTypes;
inline constexpr Types<int32_t, int64_t> kIndexTypes;
inline constexpr auto kRealTypes = kFloatTypes | kSignedTypes | kUnsignedTypes;

template <typename... Ts>
bool HasTypeIn(Types<Ts...> /*types*/, const Tensor& tensor) {
  return ((tensor.GetDataType() == DataTypeOf<Ts>()) || ...);
}

// Calls `compute`, a lambda such as `[&]<typename T>() {...}`, with the tensor's element type, and
// returns its status. A dtype outside the set means that prototype and kernel disagree.
template <typename... Ts, typename Compute>
uint32_t Dispatch(Types<Ts...> /*types*/, const Tensor& tensor, const Compute& compute) {
  const DataType dtype = tensor.GetDataType();
  uint32_t status = KERNEL_STATUS_OK;
  const bool is_found =
      ((dtype == DataTypeOf<Ts>() && (status = compute.template operator()<Ts>(), true)) || ...);
  KERNEL_CHECK_FALSE(is_found, KERNEL_STATUS_INNER_ERROR, "the kernel lacks data type %d", dtype);
  return status;
}

template <typename T>
T* DataOf(const Tensor* tensor) {
  return static_cast<T*>(tensor->GetData());
}

}  // namespace aicpu
