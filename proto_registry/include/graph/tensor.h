// What shape functions read and write: shapes, tensor descriptions and constant tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graph/ascend_string.h"
#include "graph/types.h"

namespace ge {

// A list of dims, where -1 is unknown and {-2} is an unknown rank. Copies share their dims.
class OPSERVE_API Shape {
 public:
  // A scalar's.
  Shape();
  explicit Shape(const std::vector<int64_t>& dims);
  // Moving copies, so that no Shape is ever left empty.
  Shape(const Shape&) = default;
  Shape& operator=(const Shape&) = default;
  ~Shape() = default;

  std::vector<int64_t> GetDims() const;
  // The rank; 0 if it is unknown.
  size_t GetDimNum() const;
  // 0 if `index` is out of range.
  int64_t GetDim(size_t index) const;
  graphStatus SetDim(size_t index, int64_t value);
  // The element count, except that a scalar gives 0. -1 if unknown or too large.
  int64_t GetShapeSize() const;

  struct Impl;
  Impl& impl() const { return *impl_; }

 private:
  std::shared_ptr<Impl> impl_;
};

// A tensor's dtype, shape and format. A value: changing one that came from an Operator has no
// effect until it is passed to UpdateOutputDesc.
class OPSERVE_API TensorDesc {
 public:
  // A float scalar in FORMAT_ND.
  TensorDesc();
  explicit TensorDesc(const Shape& shape, Format format = FORMAT_ND, DataType data_type = DT_FLOAT);
  TensorDesc(const TensorDesc& other);
  TensorDesc& operator=(const TensorDesc& other);
  ~TensorDesc();

  void Update(const Shape& shape, Format format = FORMAT_ND, DataType data_type = DT_FLOAT);

  Shape GetShape() const;
  void SetShape(const Shape& shape);
  DataType GetDataType() const;
  void SetDataType(DataType data_type);
  Format GetFormat() const;
  void SetFormat(Format format);

  // An inclusive (min, max) for each dim, where a max of -1 is no bound; or empty.
  graphStatus GetShapeRange(std::vector<std::pair<int64_t, int64_t>>& range) const;
  graphStatus SetShapeRange(const std::vector<std::pair<int64_t, int64_t>>& range);
  graphStatus SetUnknownDimNumShape();

  // opserve never changes a layout, so until set these equal the shape and the format.
  Shape GetOriginShape() const;
  void SetOriginShape(const Shape& shape);
  Format GetOriginFormat() const;
  void SetOriginFormat(Format format);

  std::string GetName() const;
  graphStatus GetName(AscendString& name) const;
  void SetName(const std::string& name);

  struct Impl;
  Impl& impl() const { return *impl_; }

 private:
  std::unique_ptr<Impl> impl_;
};

// A description with values. Copies share both.
class OPSERVE_API Tensor {
 public:
  Tensor();
  explicit Tensor(const TensorDesc& desc);
  // These copy the data.
  Tensor(const TensorDesc& desc, const std::vector<uint8_t>& data);
  Tensor(const TensorDesc& desc, const uint8_t* data, size_t size);
  Tensor(const Tensor&) = default;
  Tensor& operator=(const Tensor&) = default;
  ~Tensor() = default;

  TensorDesc GetTensorDesc() const;
  graphStatus SetTensorDesc(const TensorDesc& desc);

  const uint8_t* GetData() const;
  uint8_t* GetData();
  // In bytes.
  size_t GetSize() const;
  graphStatus SetData(const std::vector<uint8_t>& data);
  graphStatus SetData(const uint8_t* data, size_t size);

  struct Impl;
  Impl& impl() const { return *impl_; }

 private:
  std::shared_ptr<Impl> impl_;
};

}  // namespace ge
