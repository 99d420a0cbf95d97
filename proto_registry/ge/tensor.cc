#include "graph/tensor.h"

#include "proto_registry/ge/state.h"

namespace ge {
namespace {

Shape ToShape(const opserve::Dims& dims) {
  const Shape shape;
  shape.impl().dims = dims;
  return shape;
}

}  // namespace

int GetSizeByDataType(DataType data_type) {
  const size_t size = opserve::SizeOf(static_cast<opserve::DType>(data_type));
  return size == 0 ? -1 : static_cast<int>(size);
}

struct AscendString::Impl {
  std::string text;
};

AscendString::AscendString() = default;
AscendString::AscendString(const char* text)
    : impl_(std::make_shared<Impl>(Impl{text == nullptr ? "" : text})) {}

const char* AscendString::GetString() const { return impl_ ? impl_->text.c_str() : ""; }
bool AscendString::operator==(const AscendString& other) const {
  return std::string_view(GetString()) == other.GetString();
}
bool AscendString::operator!=(const AscendString& other) const { return !(*this == other); }
bool AscendString::operator<(const AscendString& other) const {
  return std::string_view(GetString()) < other.GetString();
}

Shape::Shape() : impl_(std::make_shared<Impl>()) {}
Shape::Shape(const std::vector<int64_t>& dims) : Shape() {
  impl_->dims.assign(dims.begin(), dims.end());
}

std::vector<int64_t> Shape::GetDims() const { return {impl_->dims.begin(), impl_->dims.end()}; }

size_t Shape::GetDimNum() const {
  return opserve::HasUnknownRank(impl_->dims) ? 0 : impl_->dims.size();
}

int64_t Shape::GetDim(size_t index) const {
  return index < impl_->dims.size() ? impl_->dims[index] : 0;
}

graphStatus Shape::SetDim(size_t index, int64_t value) {
  if (index >= impl_->dims.size()) return GRAPH_FAILED;
  impl_->dims[index] = value;
  return GRAPH_SUCCESS;
}

int64_t Shape::GetShapeSize() const {
  return impl_->dims.empty() ? 0 : opserve::ElementCount(impl_->dims).value_or(-1);
}

TensorDesc::TensorDesc() : impl_(std::make_unique<Impl>()) {}
TensorDesc::TensorDesc(const Shape& shape, Format format, DataType data_type)
    : impl_(new Impl{.shape = shape, .data_type = data_type, .format = format}) {}
TensorDesc::TensorDesc(const TensorDesc& other) : impl_(std::make_unique<Impl>(*other.impl_)) {}
TensorDesc& TensorDesc::operator=(const TensorDesc& other) {
  if (this != &other) *impl_ = *other.impl_;
  return *this;
}
TensorDesc::~TensorDesc() = default;

void TensorDesc::Update(const Shape& shape, Format format, DataType data_type) {
  SetShape(shape);
  SetFormat(format);
  SetDataType(data_type);
}

Shape TensorDesc::GetShape() const { return impl_->shape; }
void TensorDesc::SetShape(const Shape& shape) { impl_->shape = shape; }
DataType TensorDesc::GetDataType() const { return impl_->data_type; }
void TensorDesc::SetDataType(DataType data_type) { impl_->data_type = data_type; }
Format TensorDesc::GetFormat() const { return impl_->format; }
void TensorDesc::SetFormat(Format format) { impl_->format = format; }

graphStatus TensorDesc::GetShapeRange(std::vector<std::pair<int64_t, int64_t>>& range) const {
  range.clear();
  for (const auto [min, max] : impl_->ranges) range.emplace_back(min, max);
  return GRAPH_SUCCESS;
}

graphStatus TensorDesc::SetShapeRange(const std::vector<std::pair<int64_t, int64_t>>& range) {
  impl_->ranges.clear();
  for (const auto& [min, max] : range) impl_->ranges.push_back({min, max});
  return GRAPH_SUCCESS;
}

graphStatus TensorDesc::SetUnknownDimNumShape() {
  SetShape(ToShape({opserve::kUnknownRank}));
  return GRAPH_SUCCESS;
}

Shape TensorDesc::GetOriginShape() const {
  return ToShape(impl_->origin_shape.value_or(impl_->shape.impl().dims));
}
void TensorDesc::SetOriginShape(const Shape& shape) { impl_->origin_shape = shape.impl().dims; }
Format TensorDesc::GetOriginFormat() const { return impl_->origin_format.value_or(impl_->format); }
void TensorDesc::SetOriginFormat(Format format) { impl_->origin_format = format; }

std::string TensorDesc::GetName() const { return impl_->name; }
graphStatus TensorDesc::GetName(AscendString& name) const {
  name = impl_->name.c_str();
  return GRAPH_SUCCESS;
}
void TensorDesc::SetName(const std::string& name) { impl_->name = name; }

Tensor::Tensor() : impl_(std::make_shared<Impl>()) {}
Tensor::Tensor(const TensorDesc& desc) : impl_(new Impl{desc, {}}) {}
Tensor::Tensor(const TensorDesc& desc, const std::vector<uint8_t>& data)
    : Tensor(desc, data.data(), data.size()) {}
Tensor::Tensor(const TensorDesc& desc, const uint8_t* data, size_t size) : Tensor(desc) {
  SetData(data, size);
}

TensorDesc Tensor::GetTensorDesc() const { return impl_->desc; }
graphStatus Tensor::SetTensorDesc(const TensorDesc& desc) {
  impl_->desc = desc;
  return GRAPH_SUCCESS;
}

const uint8_t* Tensor::GetData() const { return impl_->data.As<uint8_t>().data(); }
uint8_t* Tensor::GetData() { return impl_->data.As<uint8_t>().data(); }
size_t Tensor::GetSize() const { return impl_->data.size(); }

graphStatus Tensor::SetData(const std::vector<uint8_t>& data) {
  return SetData(data.data(), data.size());
}
graphStatus Tensor::SetData(const uint8_t* data, size_t size) {
  if (data == nullptr && size > 0) return GRAPH_FAILED;
  impl_->data = opserve::Buffer::CopyOf(data, size);
  return GRAPH_SUCCESS;
}

TensorDesc ToDesc(const opserve::Tensor& tensor) {
  TensorDesc desc;
  TensorDesc::Impl& state = desc.impl();
  state.shape.impl().dims = tensor.shape;
  state.data_type = static_cast<DataType>(tensor.dtype);
  state.format = static_cast<Format>(tensor.format);
  state.ranges = tensor.ranges;
  state.name = tensor.name;
  return desc;
}

void ApplyDesc(const TensorDesc& desc, opserve::Tensor& tensor) {
  const TensorDesc::Impl& state = desc.impl();
  tensor.shape = state.shape.impl().dims;
  tensor.dtype = static_cast<opserve::DType>(state.data_type);
  tensor.format = static_cast<opserve::Format>(state.format);
  tensor.ranges = state.ranges;
}

Tensor ToGeTensor(const opserve::Tensor& tensor) {
  const Tensor converted(ToDesc(tensor));
  converted.impl().data = tensor.data;
  return converted;
}

opserve::Tensor FromGeTensor(const Tensor& tensor) {
  opserve::Tensor converted{.data = tensor.impl().data};
  ApplyDesc(tensor.impl().desc, converted);
  // The usual default, Tensor(), claims a float scalar and holds nothing. Make it truly empty.
  if (converted.data.size() == 0 && converted.shape.empty()) converted.shape = {0};
  return converted;
}

}  // namespace ge
