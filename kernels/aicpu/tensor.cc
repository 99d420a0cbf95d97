#include "cpu_tensor.h"
#include "kernels/aicpu/state.h"

namespace aicpu {

int GetSizeByDataType(DataType data_type) {
  const size_t size = opserve::SizeOf(static_cast<opserve::DType>(data_type));
  return size == 0 ? -1 : static_cast<int>(size);
}

bool IsUnsignedType(DataType data_type) {
  return opserve::KindOf(static_cast<opserve::DType>(data_type)) == opserve::DTypeKind::kUnsigned;
}

int32_t TensorShape::GetDims() const { return static_cast<int32_t>(impl_->dims.size()); }
std::vector<int64_t> TensorShape::GetDimSizes() const {
  return {impl_->dims.begin(), impl_->dims.end()};
}
int64_t TensorShape::GetDimSize(int32_t index) const {
  return index >= 0 && index < GetDims() ? impl_->dims[index] : 0;
}
void TensorShape::SetDimSizes(const std::vector<int64_t>& dims) {
  impl_->dims.assign(dims.begin(), dims.end());
}
int64_t TensorShape::NumElements() const { return opserve::ElementCount(impl_->dims).value_or(-1); }
Format TensorShape::GetFormat() const { return impl_->format; }
void TensorShape::SetFormat(Format format) { impl_->format = format; }
bool TensorShape::GetUnknownRank() const { return impl_->unknown_rank; }
void TensorShape::SetUnknownRank(bool unknown_rank) { impl_->unknown_rank = unknown_rank; }

DataType Tensor::GetDataType() const { return impl_->data_type; }
void Tensor::SetDataType(DataType data_type) { impl_->data_type = data_type; }
std::shared_ptr<TensorShape> Tensor::GetTensorShape() const { return {impl_, &impl_->shape}; }

bool Tensor::SetTensorShape(const TensorShape* shape) {
  if (shape == nullptr) return false;
  impl_->shape.impl() = shape->impl();
  return true;
}

int64_t Tensor::NumElements() const { return impl_->shape.NumElements(); }
void* Tensor::GetData() const { return impl_->data; }
void Tensor::SetData(void* data) { impl_->data = data; }
uint64_t Tensor::GetDataSize() const { return impl_->size; }
void Tensor::SetDataSize(uint64_t size) { impl_->size = size; }

int64_t Tensor::CalcDataSizeByShape() const {
  const absl::StatusOr<size_t> bytes =
      opserve::ByteSize(static_cast<opserve::DType>(impl_->data_type), impl_->shape.impl().dims);
  return bytes.ok() ? static_cast<int64_t>(*bytes) : -1;
}

void Tensor::Impl::Assign(const opserve::Tensor& tensor) {
  shape.impl().dims = tensor.shape;
  shape.impl().format = static_cast<Format>(tensor.format);
  shape.impl().unknown_rank = !tensor.ranges.empty() || !opserve::IsFullyKnown(tensor.shape);
  data_type = static_cast<DataType>(tensor.dtype);
  SetBuffer(tensor.data);
}

void Tensor::Impl::SetBuffer(opserve::Buffer memory) {
  buffer = std::move(memory);
  data = buffer.data();
  size = buffer.size();
}

Tensor CopyTensor(const opserve::Tensor& tensor) {
  const auto state = std::make_shared<Tensor::Impl>(std::make_shared<TensorShape::Impl>());
  state->Assign(tensor);
  state->SetBuffer(opserve::Buffer::CopyOf(tensor.data.data(), tensor.data.size()));
  return Tensor(state);
}

}  // namespace aicpu
