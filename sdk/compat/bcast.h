// NumPy broadcasting of two inputs, as flat indices or as reshapes and repeats for Eigen.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "broadcast_shapes.h"
#include "cpu_context.h"
#include "status.h"

namespace aicpu {

enum class BcastShapeType { SAME_SHAPE = 0, X_ONE_ELEMENT = 1, Y_ONE_ELEMENT = 2, DIFF_SHAPE = 3 };

// The kernel sets the tensors; Bcast fills in the rest.
struct BCalcInfo {
  Tensor* input_0 = nullptr;
  Tensor* input_1 = nullptr;
  Tensor* output = nullptr;
  std::vector<int64_t> reshape_0, reshape_1, shape_out, bcast_0, bcast_1, x_indexes, y_indexes;
};

// An input reshaped to x_reshape() and repeated x_bcast() times along each axis has result_shape().
class Bcast {
 public:
  // To be set up by GenerateBcastInfo.
  Bcast() = default;

  // Uses as few axes as it can, and at least one: neighbours that broadcast alike become one.
  Bcast(const std::vector<int64_t>& x, const std::vector<int64_t>& y) {
    const auto shape = opserve::compat::BroadcastShape(x, y);
    is_valid_ = shape.has_value();
    if (is_valid_) AddAxes(x, y, *shape, /*merges=*/true);
    if (result_shape_.empty()) AddAxes({1}, {1}, {1}, /*merges=*/true);
  }

  // Keeps every axis. Returns 1 unless the inputs broadcast to the output's shape.
  uint32_t GenerateBcastInfo(const BCalcInfo& info) {
    *this = Bcast();
    const std::vector<int64_t> x = info.input_0->GetTensorShape()->GetDimSizes();
    const std::vector<int64_t> y = info.input_1->GetTensorShape()->GetDimSizes();
    const auto shape = opserve::compat::BroadcastShape(x, y);
    is_valid_ = shape == info.output->GetTensorShape()->GetDimSizes();
    if (!shape) return KERNEL_STATUS_PARAM_INVALID;
    KERNEL_CHECK_FALSE(is_valid_, KERNEL_STATUS_PARAM_INVALID,
                       "the output's shape is not the broadcast of the inputs' shapes")
    AddAxes(x, y, *shape, /*merges=*/false);
    return KERNEL_STATUS_OK;
  }

  void GetBcastVec(BCalcInfo& info) const {
    info.reshape_0 = x_.dims;
    info.reshape_1 = y_.dims;
    info.shape_out = result_shape_;
    info.bcast_0 = x_.repeats;
    info.bcast_1 = y_.repeats;
  }

  // Appends each input's flat index for every element of the output.
  void BCastIndexes(std::vector<int64_t>& x_indexes, std::vector<int64_t>& y_indexes) const {
    int64_t count = 1;
    for (const int64_t dim : result_shape_) count *= dim;
    for (int64_t index = 0; index < count; ++index) {
      x_indexes.push_back(GetBroadcastXIndex(index));
      y_indexes.push_back(GetBroadcastYIndex(index));
    }
  }

  // From a flat index of the output to a flat index of an input.
  int64_t GetBroadcastXIndex(int64_t index) const { return InputIndex(x_, index); }
  int64_t GetBroadcastYIndex(int64_t index) const { return InputIndex(y_, index); }

  bool IsValid() const { return is_valid_; }
  const std::vector<int64_t>& x_reshape() const { return x_.dims; }
  const std::vector<int64_t>& y_reshape() const { return y_.dims; }
  const std::vector<int64_t>& x_bcast() const { return x_.repeats; }
  const std::vector<int64_t>& y_bcast() const { return y_.repeats; }
  const std::vector<int64_t>& result_shape() const { return result_shape_; }

 private:
  struct Input {
    std::vector<int64_t> dims, repeats, strides;
  };

  void AddAxes(std::vector<int64_t> x, std::vector<int64_t> y, const std::vector<int64_t>& shape,
               bool merges) {
    x = opserve::compat::PadToRank(std::move(x), shape.size());
    y = opserve::compat::PadToRank(std::move(y), shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (merges && shape[axis] == 1 && shape.size() > 1) continue;
      const bool joins_last = merges && !result_shape_.empty() &&
                              (x[axis] == 1) == (x_.dims.back() == 1) &&
                              (y[axis] == 1) == (y_.dims.back() == 1);
      const auto add = [joins_last](std::vector<int64_t>& values, int64_t value) {
        if (!joins_last) values.push_back(1);
        values.back() *= value;
      };
      add(result_shape_, shape[axis]);
      add(x_.dims, x[axis]);
      add(y_.dims, y[axis]);
      add(x_.repeats, x[axis] == 1 ? shape[axis] : 1);
      add(y_.repeats, y[axis] == 1 ? shape[axis] : 1);
    }
    x_.strides = opserve::compat::BroadcastStrides(x_.dims, x_.dims.size());
    y_.strides = opserve::compat::BroadcastStrides(y_.dims, y_.dims.size());
  }

  int64_t InputIndex(const Input& input, int64_t index) const {
    int64_t result = 0;
    for (size_t axis = result_shape_.size(); axis-- > 0;) {
      if (result_shape_[axis] == 0) return 0;
      result += index % result_shape_[axis] * input.strides[axis];
      index /= result_shape_[axis];
    }
    return result;
  }

  bool is_valid_ = true;
  Input x_;
  Input y_;
  std::vector<int64_t> result_shape_;
};

}  // namespace aicpu
