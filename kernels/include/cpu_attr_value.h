#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "cpu_tensor.h"
#include "cpu_types.h"

namespace aicpu {

// An attribute. A getter of the wrong type gives 0, false, null or an empty value. A setter
// replaces the value, for this context alone; AddList... starts a list if there is none.
class OPSERVE_API AttrValue {
 public:
  int64_t GetInt() const;
  void SetInt(int64_t value);
  std::vector<int64_t> GetListInt() const;
  int32_t ListIntSize() const;
  void SetListInt(const std::vector<int64_t>& values);
  void AddListInt(int64_t value);

  float GetFloat() const;
  void SetFloat(float value);
  std::vector<float> GetListFloat() const;
  int32_t ListFloatSize() const;
  void SetListFloat(const std::vector<float>& values);
  void AddListFloat(float value);

  bool GetBool() const;
  void SetBool(bool value);
  std::vector<bool> GetListBool() const;
  int32_t ListBoolSize() const;
  void SetListBool(const std::vector<bool>& values);
  void AddListBool(bool value);

  std::string GetString() const;
  void SetString(const std::string& value);
  std::vector<std::string> GetListString() const;
  int32_t ListStringSize() const;
  void SetListString(const std::vector<std::string>& values);
  void AddListString(const std::string& value);

  DataType GetDataType() const;
  void SetDataType(DataType value);
  std::vector<DataType> GetListDataType() const;
  int32_t ListDataTypeSize() const;
  void SetListDataType(const std::vector<DataType>& values);
  void AddListDataType(DataType value);

  std::vector<std::vector<int64_t>> GetListListInt() const;
  void SetListListInt(const std::vector<std::vector<int64_t>>& values);

  // These give private copies of the data, which live as long as the context.
  std::shared_ptr<Tensor> GetTensor() const;
  std::vector<Tensor> GetListTensor() const;
  int32_t ListTensorSize() const;

  struct Impl;
  explicit AttrValue(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

 private:
  std::shared_ptr<Impl> impl_;
};

}  // namespace aicpu
