#pragma once

#include <cstdint>
#include <string>

#include "cpu_attr_value.h"
#include "cpu_tensor.h"

namespace aicpu {

// What one call of Compute works on.
class OPSERVE_API CpuKernelContext {
 public:
  CpuKernelContext(const CpuKernelContext&) = delete;
  CpuKernelContext& operator=(const CpuKernelContext&) = delete;
  ~CpuKernelContext() = default;

  std::string GetOpType() const;

  // In the prototype's order; null past the end. Each tensor of a dynamic port has its own index.
  // An absent optional input has none, so later inputs move down.
  Tensor* Input(uint32_t index) const;
  Tensor* Output(uint32_t index) const;
  uint32_t GetInputsSize() const;
  uint32_t GetOutputsSize() const;

  // Every attribute of the prototype is present, given or by default; a block operator also has
  // "block_num" and "block_id". Null for another name.
  AttrValue* GetAttr(const std::string& name) const;

  class Impl;
  explicit CpuKernelContext(Impl& impl) : impl_(&impl) {}
  Impl& impl() const { return *impl_; }

 private:
  Impl* impl_;
};

}  // namespace aicpu
