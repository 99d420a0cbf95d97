// The graph engine's own shape and description classes, as views of the public ones.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "graph/tensor.h"

namespace ge {

// Unlike Shape, a copy is independent. One from MutableShape() changes its description.
class GeShape {
 public:
  GeShape() = default;
  explicit GeShape(std::vector<int64_t> dims) : dims_(std::move(dims)) {}
  GeShape(const GeShape& other) : dims_(other.dims_) {}
  GeShape& operator=(const GeShape& other) {
    if (this != &other) Set(other.dims_);
    return *this;
  }
  ~GeShape() = default;

  std::vector<int64_t> GetDims() const { return dims_; }
  size_t GetDimNum() const { return Shape(dims_).GetDimNum(); }
  int64_t GetDim(size_t index) const { return Shape(dims_).GetDim(index); }
  int64_t GetShapeSize() const { return Shape(dims_).GetShapeSize(); }
  bool IsScalar() const { return dims_.empty(); }
  bool IsUnknownDimNum() const { return dims_ == UNKNOWN_RANK; }
  bool IsUnknownShape() const {
    return std::any_of(dims_.begin(), dims_.end(), [](int64_t dim) { return dim < 0; });
  }
  bool operator==(const GeShape& other) const { return dims_ == other.dims_; }

  graphStatus SetDim(size_t index, int64_t value) {
    Shape shape(dims_);
    const graphStatus status = shape.SetDim(index, value);
    Set(shape.GetDims());
    return status;
  }
  // New dims are unknown.
  void SetDimNum(size_t rank) {
    if (IsUnknownDimNum()) dims_.clear();
    dims_.resize(rank, UNKNOWN_DIM);
    Set(dims_);
  }
  void AppendDim(int64_t dim) {
    dims_.push_back(dim);
    Set(dims_);
  }
  void SetIsUnknownDimNum() { Set(UNKNOWN_RANK); }

 private:
  friend class GeTensorDesc;

  void Set(std::vector<int64_t> dims) {
    dims_ = std::move(dims);
    if (on_change_) on_change_();
  }

  std::vector<int64_t> dims_;
  std::function<void()> on_change_;
};

// One that comes from an OpDesc reads and writes its operator at each use. A copy is independent.
class GeTensorDesc {
 public:
  using Ranges = std::vector<std::pair<int64_t, int64_t>>;

  GeTensorDesc() : GeTensorDesc(GeShape()) {}
  explicit GeTensorDesc(const GeShape& shape, Format format = FORMAT_ND,
                        DataType data_type = DT_FLOAT)
      : GeTensorDesc(TensorDesc(Shape(shape.GetDims()), format, data_type)) {}
  explicit GeTensorDesc(const TensorDesc& desc)
      : GeTensorDesc([this] { return own_; }, [this](const TensorDesc& next) { own_ = next; }) {
    own_ = desc;
  }
  GeTensorDesc(std::function<TensorDesc()> read, std::function<void(const TensorDesc&)> write)
      : read_(std::move(read)), write_(std::move(write)) {
    shape_.on_change_ = [this] { Change(&TensorDesc::SetShape, Shape(shape_.dims_)); };
  }
  GeTensorDesc(const GeTensorDesc& other) : GeTensorDesc(other.read_()) {}
  GeTensorDesc& operator=(const GeTensorDesc& other) {
    if (this != &other) write_(other.read_());
    return *this;
  }
  ~GeTensorDesc() = default;

  const GeShape& GetShape() const { return CurrentShape(); }
  GeShape& MutableShape() { return CurrentShape(); }
  void SetShape(const GeShape& shape) { shape_.Set(shape.dims_); }
  void SetUnknownDimNumShape() { shape_.SetIsUnknownDimNum(); }
  GeShape GetOriginShape() const { return GeShape(read_().GetOriginShape().GetDims()); }
  void SetOriginShape(const GeShape& shape) {
    Change(&TensorDesc::SetOriginShape, Shape(shape.dims_));
  }

  graphStatus GetShapeRange(Ranges& ranges) const { return read_().GetShapeRange(ranges); }
  graphStatus SetShapeRange(const Ranges& ranges) {
    Change(&TensorDesc::SetShapeRange, ranges);
    return GRAPH_SUCCESS;
  }

  // opserve tracks no bounds on values, so this gives none.
  graphStatus GetValueRange(Ranges& ranges) const {
    ranges.clear();
    return GRAPH_SUCCESS;
  }

  // opserve has no variables, so nothing refers to an input.
  void SetRefPortByIndex(const std::vector<uint32_t>& /*inputs*/) {}

  DataType GetDataType() const { return read_().GetDataType(); }
  void SetDataType(DataType data_type) { Change(&TensorDesc::SetDataType, data_type); }
  Format GetFormat() const { return read_().GetFormat(); }
  void SetFormat(Format format) { Change(&TensorDesc::SetFormat, format); }
  Format GetOriginFormat() const { return read_().GetOriginFormat(); }
  void SetOriginFormat(Format format) { Change(&TensorDesc::SetOriginFormat, format); }

 private:
  template <typename Setter, typename Value>
  void Change(Setter setter, const Value& value) {
    TensorDesc desc = read_();
    (desc.*setter)(value);
    write_(desc);
  }

  GeShape& CurrentShape() const {
    shape_.dims_ = read_().GetShape().GetDims();
    return shape_;
  }

  std::function<TensorDesc()> read_;
  std::function<void(const TensorDesc&)> write_;
  TensorDesc own_;
  mutable GeShape shape_;
};

// The count of real dims is always the rank here, since no layout adds any.
class TensorUtils {
 public:
  static void SetRealDimCnt(GeTensorDesc& /*desc*/, uint32_t /*count*/) {}
  static graphStatus GetRealDimCnt(const GeTensorDesc& desc, uint32_t& count) {
    count = static_cast<uint32_t>(desc.GetShape().GetDimNum());
    return GRAPH_SUCCESS;
  }
};

using GeTensorDescPtr = std::shared_ptr<GeTensorDesc>;
using ConstGeTensorDescPtr = std::shared_ptr<const GeTensorDesc>;

}  // namespace ge
