// Reads the values of an integer input, as for a shape or an axis. Each function returns false if
// they are not known, or are not int32, int64, uint32 or uint64.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "op_desc_utils.h"

namespace opserve::compat {

template <typename Stored, typename T>
bool AppendValues(const ge::Tensor& tensor, std::vector<T>& values) {
  for (size_t offset = 0; offset + sizeof(Stored) <= tensor.GetSize(); offset += sizeof(Stored)) {
    Stored value = 0;
    std::memcpy(&value, tensor.GetData() + offset, sizeof(Stored));
    values.push_back(static_cast<T>(value));
  }
  return true;
}

}  // namespace opserve::compat

namespace ge {

// Appends to `values`.
template <typename T>
bool GetConstIntData(const Tensor& tensor, DataType data_type, std::vector<T>& values) {
  using opserve::compat::AppendValues;
  if (data_type == DT_INT32) return AppendValues<int32_t>(tensor, values);
  if (data_type == DT_INT64) return AppendValues<int64_t>(tensor, values);
  if (data_type == DT_UINT32) return AppendValues<uint32_t>(tensor, values);
  if (data_type == DT_UINT64) return AppendValues<uint64_t>(tensor, values);
  return false;
}

template <typename T>
bool GetConstValue(const Operator& /*op*/, const Tensor& tensor, DataType data_type,
                   std::vector<T>& values) {
  return GetConstIntData(tensor, data_type, values);
}

template <typename T>
bool GetConstValue(const Operator& /*op*/, const GeTensor* tensor, DataType data_type,
                   std::vector<T>& values) {
  return tensor != nullptr && GetConstIntData(*tensor, data_type, values);
}

}  // namespace ge

namespace ops {

// Replaces `values`.
template <typename T>
bool GetConstIntData(const ge::Operator& op, int64_t input, std::vector<T>& values) {
  const ge::Tensor* tensor = ge::OpDescUtils::GetInputConstData(op, static_cast<uint32_t>(input));
  if (tensor == nullptr) return false;
  values.clear();
  return ge::GetConstIntData(*tensor, tensor->GetTensorDesc().GetDataType(), values);
}

// The first value.
template <typename T>
bool GetConstInt(const ge::Operator& op, int64_t input, T& value) {
  std::vector<T> values;
  if (!GetConstIntData(op, input, values) || values.empty()) return false;
  value = values.front();
  return true;
}

}  // namespace ops
