// printf-style logging in the form that takes the kernel's context.
#pragma once

#include "cpu_context.h"
#include "opserve/op_log.h"

#define OPSERVE_CUST_KERNEL_LOG(level, ctx, ...) \
  (static_cast<void>(ctx), ::opserve::OpLog(::opserve::OpLogLevel::level, __VA_ARGS__))

#define CUST_KERNEL_LOG_DEBUG(ctx, ...) OPSERVE_CUST_KERNEL_LOG(kDebug, ctx, __VA_ARGS__)
#define CUST_KERNEL_LOG_INFO(ctx, ...) OPSERVE_CUST_KERNEL_LOG(kInfo, ctx, __VA_ARGS__)
#define CUST_KERNEL_LOG_WARNING(ctx, ...) OPSERVE_CUST_KERNEL_LOG(kWarning, ctx, __VA_ARGS__)
#define CUST_KERNEL_LOG_ERROR(ctx, ...) OPSERVE_CUST_KERNEL_LOG(kError, ctx, __VA_ARGS__)
