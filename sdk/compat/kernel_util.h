// The checks, constants and small helpers that nearly every kernel uses.
#pragma once

// Kernels use much of the standard library without including it.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cfloat>
#include <climits>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <numeric>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "cpu_context.h"
#include "kernel_constants.h"
#include "kernel_log.h"
#include "kernel_text.h"
#include "status.h"

namespace opserve::compat {

// The largest `To` if `value` is negative and `To` is not, or if it is too large.
template <typename To, typename From>
To NarrowOrMax(From value) {
  To result = 0;
  return __builtin_add_overflow(value, 0, &result) ? std::numeric_limits<To>::max() : result;
}

}  // namespace opserve::compat

namespace aicpu {

using TensorShapePtr = std::shared_ptr<TensorShape>;

inline bool IsScalar(const std::vector<int64_t>& dims) { return dims.empty(); }
inline bool IsVector(const std::vector<int64_t>& dims) { return dims.size() == 1; }
inline bool IsVectorOrHigher(const std::vector<int64_t>& dims) { return !dims.empty(); }
inline bool IsMatrix(const std::vector<int64_t>& dims) { return dims.size() == 2; }
inline bool IsSquareMatrix(const std::vector<int64_t>& dims) {
  return IsMatrix(dims) && dims[0] == dims[1];
}
inline bool ShapeVectorIsSame(const std::vector<int64_t>& a, const std::vector<int64_t>& b) {
  return a == b;
}
inline bool IsEmptyTensor(const Tensor* tensor) { return tensor->NumElements() == 0; }

// A format's low byte; the vendor keeps a variant of it in the others.
inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xFF; }

inline bool AddrAlignedCheck(const void* address, uint64_t alignment = kEigenAlignmentBytes) {
  return reinterpret_cast<uintptr_t>(address) % alignment == 0;
}

// For sizes: it also fails if an operand is negative.
inline bool MulWithoutOverflow(int64_t x, int64_t y, int64_t& product) {
  return x >= 0 && y >= 0 && !__builtin_mul_overflow(x, y, &product);
}
inline bool AddWithoutOverflow(int64_t x, int64_t y, int64_t& sum) {
  return !__builtin_add_overflow(x, y, &sum);
}

// A value that does not fit becomes the result type's largest.
inline size_t IntToSize(int value) { return opserve::compat::NarrowOrMax<size_t>(value); }
inline size_t LongToSize(int64_t value) { return opserve::compat::NarrowOrMax<size_t>(value); }
inline int SizeToInt(size_t value) { return opserve::compat::NarrowOrMax<int>(value); }
inline int32_t LongToInt(int64_t value) { return opserve::compat::NarrowOrMax<int32_t>(value); }

// The checks below return 0, or log what is wrong and return KERNEL_STATUS_PARAM_INVALID.

// At least `inputs` inputs, exactly `outputs` outputs, and these attributes. kDynamicInput and
// kDynamicOutput allow any number.
inline uint32_t NormalCheck(const CpuKernelContext& ctx, uint32_t inputs, uint32_t outputs,
                            const std::vector<std::string>& attrs = {}) {
  KERNEL_CHECK_FALSE(inputs == kDynamicInput || ctx.GetInputsSize() >= inputs,
                     KERNEL_STATUS_PARAM_INVALID, "the kernel needs %u inputs, but has %u", inputs,
                     ctx.GetInputsSize())
  KERNEL_CHECK_FALSE(outputs == kDynamicOutput || ctx.GetOutputsSize() == outputs,
                     KERNEL_STATUS_PARAM_INVALID, "the kernel needs %u outputs, but has %u",
                     outputs, ctx.GetOutputsSize())
  for (const std::string& name : attrs) {
    KERNEL_CHECK_NULLPTR(ctx.GetAttr(name), KERNEL_STATUS_PARAM_INVALID,
                         "the kernel needs the attribute \"%s\"", name)
  }
  return KERNEL_STATUS_OK;
}

// Two inputs of one dtype, and one output.
inline uint32_t NormalMathCheck(const CpuKernelContext& ctx) {
  KERNEL_CHECK_FALSE(ctx.GetInputsSize() == 2 && ctx.GetOutputsSize() == 1,
                     KERNEL_STATUS_PARAM_INVALID,
                     "the kernel needs 2 inputs and 1 output, but has %u and %u",
                     ctx.GetInputsSize(), ctx.GetOutputsSize())
  const DataType first = ctx.Input(0)->GetDataType();
  const DataType second = ctx.Input(1)->GetDataType();
  KERNEL_CHECK_FALSE(first == second, KERNEL_STATUS_PARAM_INVALID,
                     "the inputs must have one dtype, but have %s and %s", DTypeStr(first),
                     DTypeStr(second))
  return KERNEL_STATUS_OK;
}

// At least one tensor, and each of the dtype `wanted`.
inline uint32_t CheckTensorTypeSame(const std::map<std::string, DataType>& types, DataType wanted,
                                    const std::string& /*op_type*/) {
  KERNEL_CHECK_FALSE(!types.empty(), KERNEL_STATUS_PARAM_INVALID, "there are no dtypes to compare")
  for (const auto& [name, type] : types) {
    KERNEL_CHECK_FALSE(type == wanted, KERNEL_STATUS_PARAM_INVALID, "%s is %s, but must be %s",
                       name, DTypeStr(type), DTypeStr(wanted))
  }
  return KERNEL_STATUS_OK;
}

// At least one tensor, and each of the shape `wanted`.
inline uint32_t CheckTensorShapeSame(const std::map<std::string, TensorShapePtr>& shapes,
                                     const std::vector<int64_t>& wanted,
                                     const std::string& /*op_type*/) {
  KERNEL_CHECK_FALSE(!shapes.empty(), KERNEL_STATUS_PARAM_INVALID, "there are no shapes to compare")
  for (const auto& [name, shape] : shapes) {
    KERNEL_CHECK_FALSE(shape->GetDimSizes() == wanted, KERNEL_STATUS_PARAM_INVALID,
                       "%s has shape [%s], but must have [%s]", name,
                       VectorToString(shape->GetDimSizes()), VectorToString(wanted))
  }
  return KERNEL_STATUS_OK;
}

}  // namespace aicpu
