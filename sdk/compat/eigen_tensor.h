// Views of a kernel's tensors as Eigen's.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <unsupported/Eigen/CXX11/Tensor>
#include <utility>
#include <vector>

#include "cpu_tensor.h"
#include "kernel_log.h"

namespace aicpu {

using ShapeVector = std::vector<int64_t>;

// Row-major maps. Those without "Unaligned" need data aligned as a whole tensor's is.
template <typename T, int Rank = 1, typename Index = Eigen::DenseIndex>
struct TTypes {
 private:
  template <typename Element, int N, int Alignment>
  using Map = Eigen::TensorMap<Eigen::Tensor<Element, N, Eigen::RowMajor, Index>, Alignment>;
  template <typename Element, int Alignment>
  using ScalarMap =
      Eigen::TensorMap<Eigen::TensorFixedSize<Element, Eigen::Sizes<>, Eigen::RowMajor, Index>,
                       Alignment>;

 public:
  using Tensor = Map<T, Rank, Eigen::Aligned>;
  using ConstTensor = Map<const T, Rank, Eigen::Aligned>;
  using UnalignedTensor = Map<T, Rank, Eigen::Unaligned>;
  using UnalignedConstTensor = Map<const T, Rank, Eigen::Unaligned>;
  using Tensor32Bit =
      Eigen::TensorMap<Eigen::Tensor<T, Rank, Eigen::RowMajor, int>, Eigen::Aligned>;

  using Scalar = ScalarMap<T, Eigen::Aligned>;
  using ConstScalar = ScalarMap<const T, Eigen::Aligned>;
  using UnalignedScalar = ScalarMap<T, Eigen::Unaligned>;
  using UnalignedConstScalar = ScalarMap<const T, Eigen::Unaligned>;

  using Vec = Map<T, 1, Eigen::Aligned>;
  using ConstVec = Map<const T, 1, Eigen::Aligned>;
  using UnalignedVec = Map<T, 1, Eigen::Unaligned>;
  using UnalignedConstVec = Map<const T, 1, Eigen::Unaligned>;

  using Flat = Vec;
  using ConstFlat = ConstVec;
  using UnalignedFlat = UnalignedVec;
  using UnalignedConstFlat = UnalignedConstVec;

  using Matrix = Map<T, 2, Eigen::Aligned>;
  using ConstMatrix = Map<const T, 2, Eigen::Aligned>;
  using UnalignedMatrix = Map<T, 2, Eigen::Unaligned>;
  using UnalignedConstMatrix = Map<const T, 2, Eigen::Unaligned>;
};

// Owns no data, and keeps the dims that the tensor had when the view was made.
class EigenTensor {
 public:
  EigenTensor(Tensor* tensor, void* data)
      : tensor_(tensor), dims_(tensor->GetTensorShape()->GetDimSizes()), data_(data) {}
  EigenTensor(ShapeVector dims, void* data) : dims_(std::move(dims)), data_(data) {}

  // Null for a view made from dims.
  const Tensor* GetTensor() const { return tensor_; }

  // Missing axes have size 1; surplus ones are folded into the last.
  template <int Rank, typename Index = Eigen::DenseIndex>
  Eigen::DSizes<Index, Rank> AsEigenDSizes() const {
    Eigen::DSizes<Index, Rank> sizes;
    if constexpr (Rank > 0) {
      for (int axis = 0; axis < Rank; ++axis) sizes[axis] = 1;
      for (size_t axis = 0; axis < dims_.size(); ++axis) {
        sizes[std::min<size_t>(axis, Rank - 1)] *= static_cast<Index>(dims_[axis]);
      }
    }
    return sizes;
  }

  template <typename T, size_t Rank>
  typename TTypes<T, Rank>::Tensor tensor() {
    return {static_cast<T*>(data_), AsEigenDSizes<Rank>()};
  }
  template <typename T, size_t Rank>
  typename TTypes<T, Rank>::ConstTensor tensor() const {
    return {static_cast<const T*>(data_), AsEigenDSizes<Rank>()};
  }

  template <typename T>
  typename TTypes<T>::Flat flat() {
    return tensor<T, 1>();
  }
  template <typename T>
  typename TTypes<T>::Vec vec() {
    return tensor<T, 1>();
  }
  template <typename T>
  typename TTypes<T>::Matrix matrix() {
    return tensor<T, 2>();
  }
  template <typename T>
  typename TTypes<T>::ConstMatrix matrix() const {
    return tensor<T, 2>();
  }

 private:
  Tensor* tensor_ = nullptr;
  ShapeVector dims_;
  void* data_;
};

}  // namespace aicpu
