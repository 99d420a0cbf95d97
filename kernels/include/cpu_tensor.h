#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "cpu_tensor_shape.h"
#include "cpu_types.h"

namespace aicpu {

// A kernel's view of a dense, row-major tensor. Copies share their state. One that comes from a
// context, and its shape, are valid until Compute returns.
class OPSERVE_API Tensor {
 public:
  DataType GetDataType() const;
  void SetDataType(DataType data_type);

  // Not a copy: changing it changes this tensor's shape, though not its memory.
  std::shared_ptr<TensorShape> GetTensorShape() const;
  // Copies the dims, format and unknown-rank flag. False if `shape` is null.
  bool SetTensorShape(const TensorShape* shape);
  int64_t NumElements() const;

  // Aligned to 64 bytes, and not null even for an empty tensor, unless the kernel is to allocate
  // it.
  void* GetData() const;
  // For tensors from CreateTensor. An output's memory is replaced with AllocateOutput.
  void SetData(void* data);
  // In bytes.
  uint64_t GetDataSize() const;
  void SetDataSize(uint64_t size);
  // The bytes that the present shape and dtype take, or -1.
  int64_t CalcDataSizeByShape() const;

  struct Impl;
  explicit Tensor(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
  Impl& impl() const { return *impl_; }

 private:
  std::shared_ptr<Impl> impl_;
};

}  // namespace aicpu
