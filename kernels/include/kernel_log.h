// printf-style logging and early returns for kernels.
//
// Real kernels often leave out the semicolon, so each macro is a whole statement by itself. Put
// braces around one that comes before an `else`.
#pragma once

#include <cstdint>

#include "opserve/op_log.h"

#define OPSERVE_KERNEL_LOG(level, ...) ::opserve::OpLog(::opserve::OpLogLevel::level, __VA_ARGS__);

#define KERNEL_LOG_DEBUG(...) OPSERVE_KERNEL_LOG(kDebug, __VA_ARGS__)
#define KERNEL_LOG_INFO(...) OPSERVE_KERNEL_LOG(kInfo, __VA_ARGS__)
#define KERNEL_LOG_WARN(...) OPSERVE_KERNEL_LOG(kWarning, __VA_ARGS__)
#define KERNEL_LOG_ERROR(...) OPSERVE_KERNEL_LOG(kError, __VA_ARGS__)
#define KERNEL_LOG_EVENT(...) OPSERVE_KERNEL_LOG(kInfo, __VA_ARGS__)
#define AICPU_LOGD(...) OPSERVE_KERNEL_LOG(kDebug, __VA_ARGS__)
#define AICPU_LOGI(...) OPSERVE_KERNEL_LOG(kInfo, __VA_ARGS__)
#define AICPU_LOGW(...) OPSERVE_KERNEL_LOG(kWarning, __VA_ARGS__)
#define AICPU_LOGE(...) OPSERVE_KERNEL_LOG(kError, __VA_ARGS__)

// Runs the statements if `condition` is false.
#define KERNEL_CHECK_FALSE_EXEC(condition, ...) \
  {                                             \
    if (!(condition)) {                         \
      __VA_ARGS__;                              \
    }                                           \
  }

// These log an error and return if `condition` is false, or `pointer` is null.
#define KERNEL_CHECK_FALSE(condition, code, ...) \
  KERNEL_CHECK_FALSE_EXEC(condition, KERNEL_LOG_ERROR(__VA_ARGS__) return (code))
#define KERNEL_CHECK_FALSE_VOID(condition, ...) \
  KERNEL_CHECK_FALSE_EXEC(condition, KERNEL_LOG_ERROR(__VA_ARGS__) return)
#define KERNEL_CHECK_NULLPTR(pointer, code, ...) \
  KERNEL_CHECK_FALSE((pointer) != nullptr, code, __VA_ARGS__)
#define KERNEL_CHECK_NULLPTR_VOID(pointer, ...) \
  KERNEL_CHECK_FALSE_VOID((pointer) != nullptr, __VA_ARGS__)

// Sets `product` to a * b, or logs an error and returns `code` if that does not fit.
#define KERNEL_CHECK_ASSIGN_64S_MULTI(a, b, product, code) \
  KERNEL_CHECK_FALSE(!__builtin_mul_overflow(a, b, &(product)), code, "%s * %s overflows", #a, #b)

// Evaluates `expression` once; if the result is not 0, logs an error and returns it.
#define KERNEL_HANDLE_ERROR(expression, ...)                         \
  {                                                                  \
    const uint32_t opserve_code = static_cast<uint32_t>(expression); \
    KERNEL_CHECK_FALSE(opserve_code == 0, opserve_code, __VA_ARGS__) \
  }
