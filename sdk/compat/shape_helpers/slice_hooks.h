// Hooks with which a graph compiler cuts an operator into slices. opserve does not, so these only
// let such source compile. A hook's body is a template that is never instantiated.
#pragma once

#include "error_util.h"

#define IMPLEMT_COMMON_INFER_AXIS_TYPE_INFO(function)        \
  template <typename OpserveOperator, typename OpserveInfos> \
  static ::ge::graphStatus function(const OpserveOperator& op, OpserveInfos& axis_type)
#define INFER_AXIS_TYPE_INFO_REG(type, function) OPSERVE_UNUSED_HOOK(#function)
#define INFER_AXIS_TYPE_ERR_REPORT(op_name, ...) OP_LOGE(op_name, __VA_ARGS__)
