// Logging and early returns for shape functions, beyond the OP_LOG macros of the API.
#pragma once

#include <string>

#include "graph/operator_reg.h"

template <typename Op>
std::string TbeGetName(const Op& op) {
  return op.GetName();
}

template <typename Op>
std::string TbeGetOpType(const Op& op) {
  return op.GetOpType();
}

#define OP_EVENT(op_name, ...) OP_LOGI(op_name, __VA_ARGS__)
#define AICPU_OP_LOGD(op_name, ...) OP_LOGD(op_name, __VA_ARGS__)
#define AICPU_OP_LOGI(op_name, ...) OP_LOGI(op_name, __VA_ARGS__)
#define AICPU_OP_LOGW(op_name, ...) OP_LOGW(op_name, __VA_ARGS__)
#define AICPU_OP_LOGE(op_name, ...) OP_LOGE(op_name, __VA_ARGS__)
#define USER_GE_LOGE(...) OP_LOGE("", __VA_ARGS__)

// Each of these acts when its condition is true.
#define OP_CHECK(failed, log, leave) \
  do {                               \
    if (failed) {                    \
      log;                           \
      leave;                         \
    }                                \
  } while (false)
#define CHECK_PTR_NULL(pointer, name, leave) \
  OP_CHECK((pointer) == nullptr, OP_LOGE("", "%s is missing", name), leave)
#define OP_LOGE_IF(failed, code, op_name, ...) \
  OP_CHECK(failed, OP_LOGE(op_name, __VA_ARGS__), return (code))
