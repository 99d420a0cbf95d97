// Short ways to make and read tensors in tests.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/tensor.h"

namespace opserve::testing {

template <typename T>
Tensor MakeTensor(DType dtype, const Dims& shape, const std::vector<T>& values) {
  return {.dtype = dtype,
          .shape = shape,
          .data = Buffer::CopyOf(values.data(), values.size() * sizeof(T))};
}

inline Tensor F32(const Dims& shape, const std::vector<float>& values) {
  return MakeTensor(DType::kFloat, shape, values);
}

inline Tensor I32(const Dims& shape, const std::vector<int32_t>& values) {
  return MakeTensor(DType::kInt32, shape, values);
}

inline Tensor I64(const Dims& shape, const std::vector<int64_t>& values) {
  return MakeTensor(DType::kInt64, shape, values);
}

inline Tensor Zeros(DType dtype, const Dims& shape) {
  return MakeTensor(dtype, shape, std::vector<char>(ByteSize(dtype, shape).value()));
}

inline Tensor Named(std::string name, Tensor tensor) {
  tensor.name = std::move(name);
  return tensor;
}

template <typename T>
std::vector<T> Values(const Tensor& tensor) {
  const std::span<T> values = tensor.data.As<T>();
  return {values.begin(), values.end()};
}

}  // namespace opserve::testing
