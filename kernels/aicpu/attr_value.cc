#include "cpu_attr_value.h"
#include "kernels/aicpu/state.h"

namespace aicpu {
namespace {

using opserve::DType;

template <typename T>
const T& Get(const AttrValue::Impl& attr) {
  static const T kNone{};
  const T* value = std::get_if<T>(&attr.value());
  return value == nullptr ? kNone : *value;
}

template <typename T>
int32_t ListSize(const AttrValue::Impl& attr) {
  return static_cast<int32_t>(Get<std::vector<T>>(attr).size());
}

template <typename T>
void Append(AttrValue::Impl& attr, const T& value) {
  std::vector<T> values = Get<std::vector<T>>(attr);
  values.push_back(value);
  attr.own_value = std::move(values);
}

template <typename To, typename From>
std::vector<To> CastAll(const std::vector<From>& values) {
  std::vector<To> result;
  result.reserve(values.size());
  for (const From value : values) result.push_back(static_cast<To>(value));
  return result;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define OPSERVE_ATTR_ACCESSORS(Name, Value, Parameter)                                            \
  Value AttrValue::Get##Name() const { return Get<Value>(*impl_); }                               \
  void AttrValue::Set##Name(Parameter value) { impl_->own_value = value; }                        \
  std::vector<Value> AttrValue::GetList##Name() const { return Get<std::vector<Value>>(*impl_); } \
  int32_t AttrValue::List##Name##Size() const { return ListSize<Value>(*impl_); }                 \
  void AttrValue::SetList##Name(const std::vector<Value>& values) { impl_->own_value = values; }  \
  void AttrValue::AddList##Name(Parameter value) { Append(*impl_, value); }
// NOLINTEND(bugprone-macro-parentheses)

OPSERVE_ATTR_ACCESSORS(Int, int64_t, int64_t)
OPSERVE_ATTR_ACCESSORS(Float, float, float)
OPSERVE_ATTR_ACCESSORS(Bool, bool, bool)
OPSERVE_ATTR_ACCESSORS(String, std::string, const std::string&)

DataType AttrValue::GetDataType() const { return static_cast<DataType>(Get<DType>(*impl_)); }
void AttrValue::SetDataType(DataType value) { impl_->own_value = static_cast<DType>(value); }
std::vector<DataType> AttrValue::GetListDataType() const {
  return CastAll<DataType>(Get<std::vector<DType>>(*impl_));
}
int32_t AttrValue::ListDataTypeSize() const { return ListSize<DType>(*impl_); }
void AttrValue::SetListDataType(const std::vector<DataType>& values) {
  impl_->own_value = CastAll<DType>(values);
}
void AttrValue::AddListDataType(DataType value) { Append(*impl_, static_cast<DType>(value)); }

std::vector<std::vector<int64_t>> AttrValue::GetListListInt() const {
  return Get<std::vector<std::vector<int64_t>>>(*impl_);
}
void AttrValue::SetListListInt(const std::vector<std::vector<int64_t>>& values) {
  impl_->own_value = values;
}

std::shared_ptr<Tensor> AttrValue::GetTensor() const {
  if (TypeOf(impl_->value()) != opserve::AttrType::kTensor) return nullptr;
  return std::make_shared<Tensor>(impl_->tensors.front());
}
std::vector<Tensor> AttrValue::GetListTensor() const {
  return ListTensorSize() > 0 ? impl_->tensors : std::vector<Tensor>();
}
int32_t AttrValue::ListTensorSize() const { return ListSize<opserve::Tensor>(*impl_); }

}  // namespace aicpu
