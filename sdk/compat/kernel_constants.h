// The constants of kernel_util.h. Kernels declare many like them, so another name here could clash.
#pragma once

#include <cstddef>
#include <cstdint>

namespace aicpu {

// The cores that kernels leave out of CpuKernelUtils::GetCPUNum.
constexpr uint32_t kResvCpuNum = 2;
constexpr uint32_t kThreadNum = 32;
constexpr uint64_t kEigenAlignmentBytes = 16;

constexpr uint32_t kFirstInputIndex = 0, kSecondInputIndex = 1, kThirdInputIndex = 2,
                   kFourthInputIndex = 3;
constexpr uint32_t kFirstOutputIndex = 0, kSecondOutputIndex = 1;

// The older names of status.h's codes, the first one spelled as kernels spell it.
constexpr uint32_t kAicpuKernelStateSucess = 0, kAicpuKernelStateInvalid = 1,
                   kAicpuKernelStateFailed = 2, kAicpuKernelStateExecuteTimeout = 3,
                   kAicpuKernelStateInternalError = 4, kAicpuKernelStateEndOfSequence = 201;

// For NormalCheck: any number.
constexpr uint32_t kDynamicInput = UINT32_MAX;
constexpr uint32_t kDynamicOutput = UINT32_MAX - 1;

// Where each format keeps each axis.
constexpr uint64_t kFormatNCHWIndexN = 0, kFormatNCHWIndexC = 1, kFormatNCHWIndexH = 2,
                   kFormatNCHWIndexW = 3;
constexpr uint64_t kFormatNHWCIndexN = 0, kFormatNHWCIndexH = 1, kFormatNHWCIndexW = 2,
                   kFormatNHWCIndexC = 3;
constexpr uint64_t kFormatNC1HWC0IndexN = 0, kFormatNC1HWC0IndexC1 = 1, kFormatNC1HWC0IndexH = 2,
                   kFormatNC1HWC0IndexW = 3, kFormatNC1HWC0IndexC0 = 4;
constexpr uint64_t kFormatCHWIndexC = 0, kFormatCHWIndexH = 1, kFormatCHWIndexW = 2;
constexpr uint64_t kFormatHWCIndexH = 0, kFormatHWCIndexW = 1, kFormatHWCIndexC = 2;

constexpr size_t INPUT_NUM0 = 0, INPUT_NUM1 = 1, INPUT_NUM2 = 2, INPUT_NUM3 = 3, INPUT_NUM4 = 4,
                 INPUT_NUM5 = 5, INPUT_NUM6 = 6, INPUT_NUM7 = 7, INPUT_NUM8 = 8, INPUT_NUM9 = 9,
                 INPUT_NUM32 = 32;

}  // namespace aicpu
