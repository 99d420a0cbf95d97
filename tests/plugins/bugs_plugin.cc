// One operator for each bug that `opserve check` must find, and sound ones that look like them.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <numeric>
#include <random>

#include "kernel_log.h"
#include "test_op.h"

namespace ge {

FLOAT_MAP(Version) { return Floats(ctx).Scale(2); }

FLOAT_MAP(WritesPastEnd) {
  const Floats f(ctx);
  if (f.count % 2 == 1) f.y[f.count] = 0;  // Never where a guard page is next.
  return f.Scale();
}

FLOAT_MAP(WritesBeforeStart) {
  Floats(ctx).y[-1] = 0;
  return Floats(ctx).Scale();
}

FLOAT_MAP(ReadsPastEnd) {
  const Floats f(ctx);
  [[maybe_unused]] const volatile float unused = f.count > 0 ? f.x[f.count] : 0;
  return f.Scale();
}

FLOAT_MAP(ReadsBeforeStart) {
  const Floats f(ctx);
  [[maybe_unused]] const volatile float unused = f.count > 0 ? f.x[-1] : 0;
  return f.Scale();
}

// Takes its input in whole pairs.
FLOAT_MAP(UsesPadding) {
  const Floats f(ctx);
  for (int64_t i = 0; i < f.count; ++i) f.y[i] = f.x[i] + f.x[i ^ 1];
  return 0;
}

FLOAT_MAP(SkipsNegatives) {
  const Floats f(ctx);
  for (int64_t i = 0; i < f.count; ++i) {
    if (f.x[i] >= 0) f.y[i] = f.x[i];
  }
  return 0;
}

FLOAT_MAP(AddsToOutput) {
  const Floats f(ctx);
  for (int64_t i = 0; i < f.count; ++i) f.y[i] += f.x[i];
  return 0;
}

FLOAT_MAP(AllocatesAndSkipsLast) {
  const auto dims = ctx.Input(0)->GetTensorShape()->GetDimSizes();
  if (opserve::AllocateOutput(ctx, 0, dims) == nullptr) return 1;
  Floats f(ctx);
  f.count = std::max<int64_t>(f.count - 1, 0);
  return f.Scale();
}
OPSERVE_OP_INFO(AllocatesAndSkipsLast).AllocatesOutputs();

FLOAT_MAP(SortsInput) {
  const Floats f(ctx);
  std::sort(f.x, f.x + f.count);
  return f.Scale();
}

FLOAT_MAP(DropsRemainder) {
  const Floats f(ctx);
  const int64_t length = f.count / ctx.GetAttr("block_num")->GetInt();
  const int64_t begin = length * ctx.GetAttr("block_id")->GetInt();
  std::copy_n(f.x + begin, length, f.y + begin);
  return 0;
}
OPSERVE_OP_INFO(DropsRemainder)
    .Set("flagSupportBlockDim", "True")
    .Set("functionName", "RunCpuKernelWithBlock");

// A running sum that starts again in each thread's share.
FLOAT_MAP(RestartsSum) {
  const Floats f(ctx);
  const int64_t share = f.count / (aicpu::CpuKernelUtils::GetCPUNum(ctx) - 2);
  return aicpu::CpuKernelUtils::ParallelFor(ctx, f.count, share, [&](int64_t begin, int64_t end) {
    std::partial_sum(f.x + begin, f.x + end, f.y + begin);
  });
}

FLOAT_MAP(Flattens) {
  ctx.Output(0)->GetTensorShape()->SetDimSizes({Floats(ctx).count});
  return Floats(ctx).Scale();
}

FLOAT_MAP(HangsOnScalars) {
  while (ctx.Input(0)->GetTensorShape()->GetDims() == 0) pause();
  return Floats(ctx).Scale();
}

REG_OP(Overclaims)
    .INPUT(x, TensorType({DT_FLOAT, DT_DOUBLE, DT_INT8}))
    .OUTPUT(y, TensorType({DT_FLOAT, DT_DOUBLE, DT_INT8}))
    .OP_END_FACTORY_REG(Overclaims);
COMMON_INFER_FUNC_REG(Overclaims, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));
KERNEL(Overclaims) {
  if (Floats(ctx).count == 0) return 0;
  if (ctx.Input(0)->GetDataType() == aicpu::DT_INT8) std::abort();
  if (ctx.Input(0)->GetDataType() == aicpu::DT_FLOAT) return Floats(ctx).Scale();
  KERNEL_LOG_ERROR("no code for this dtype");
  return 1;
}

// Its shape function broadcasts, but its kernel does not.
REG_OP(DoesNotBroadcast)
    .INPUT(x1, DT_FLOAT)
    .INPUT(x2, DT_FLOAT)
    .OUTPUT(y, DT_FLOAT)
    .OP_END_FACTORY_REG(DoesNotBroadcast);
COMMON_INFER_FUNC_REG(DoesNotBroadcast, BROADCAST_INFER("x1", "x2", "y"));
KERNEL(DoesNotBroadcast) {
  const Floats f(ctx);
  const auto* const x2 = static_cast<float*>(ctx.Input(1)->GetData());
  for (int64_t i = 0; i < ctx.Output(0)->NumElements(); ++i) f.y[i] = f.x[i] + x2[i];
  return 0;
}

// Its shape function promises at least one element.
REG_OP(LeavesRange).INPUT(x, DT_FLOAT).OUTPUT(y, DT_FLOAT).OP_END_FACTORY_REG(LeavesRange);
IMPLEMT_INFERFUNC(LeavesRange, LeavesRangeInferShape) {
  TensorDesc y(Shape({UNKNOWN_DIM}), FORMAT_ND, DT_FLOAT);
  y.SetShapeRange({{1, 8}});
  return op.update_output_desc_y(y);
}
INFER_FUNC_REG(LeavesRange, LeavesRangeInferShape);
KERNEL(LeavesRange) {
  ctx.Output(0)->GetTensorShape()->SetDimSizes({0});
  return 0;
}

FLOAT_MAP(Throws) {
  const std::vector<float> table(64);
  return Floats(ctx).Scale(table.at(Floats(ctx).count));
}

// Its hint is above the size of any case.
FLOAT_MAP(ForgetsBegin) {
  const Floats f(ctx);
  return aicpu::CpuKernelUtils::ParallelFor(ctx, f.count, 1 << 20, [&](int64_t begin, int64_t end) {
    std::copy_n(f.x, end - begin, f.y + begin);
  });
}

#define FLOAT_MAP_WITH(op_type, ...)                                     \
  REG_OP(op_type)                                                        \
      .INPUT(x, DT_FLOAT)                                                \
      .OUTPUT(y, DT_FLOAT)                                               \
      .ATTR(__VA_ARGS__)                                                 \
      .OP_END_FACTORY_REG(op_type);                                      \
  COMMON_INFER_FUNC_REG(op_type, ELMTWISE_INFER_SHAPEANDTYPE("x", "y")); \
  KERNEL(op_type)

FLOAT_MAP_WITH(ReversesPastEnd, reverse, Bool, false) {
  const Floats f(ctx);
  const bool reverse = ctx.GetAttr("reverse")->GetBool();
  for (int64_t i = 0; i < f.count; ++i) f.y[i] = f.x[reverse ? f.count - i : i];
  return 0;
}

FLOAT_MAP_WITH(RollsBackwardsWrongly, shift, Int, 1) {
  const Floats f(ctx);
  const int64_t shift = ctx.GetAttr("shift")->GetInt();
  for (int64_t i = 0; i < f.count; ++i) f.y[i] = f.x[(i + shift) % f.count];
  return 0;
}

REG_OP(IgnoresDType)
    .INPUT(x, DT_FLOAT)
    .OUTPUT(y, TensorType({DT_FLOAT, DT_INT32}))
    .ATTR(dtype, Type, DT_FLOAT)
    .OP_END_FACTORY_REG(IgnoresDType);
OPSERVE_OP_INFO(IgnoresDType).Outputs("like x as dtype");
KERNEL(IgnoresDType) { return Floats(ctx).Scale(); }

FLOAT_MAP(CountsNan) {
  const Floats f(ctx);
  std::fill_n(f.y, f.count, 0);
  for (int64_t i = 0; i < f.count; ++i) {
    if (f.x[i] < 0 || f.x[i] >= static_cast<float>(f.count)) continue;
    // As x86 converts it.
    ++f.y[std::isnan(f.x[i]) ? INT32_MIN : static_cast<int>(f.x[i])];
  }
  return 0;
}

REG_OP(ReshapesOneElement)
    .INPUT(x, DT_FLOAT)
    .INPUT(shape, DT_INT64)
    .OUTPUT(y, DT_FLOAT)
    .OP_END_FACTORY_REG(ReshapesOneElement);
IMPLEMT_INFERFUNC(ReshapesOneElement, ReshapeInferShape) {
  Tensor values;
  if (op.GetInputConstData("shape", values) != GRAPH_SUCCESS) return GRAPH_FAILED;
  const auto* const first = reinterpret_cast<const int64_t*>(values.GetData());
  const size_t rank = values.GetSize() / sizeof(int64_t);
  const Shape shape({first, first + rank});
  if (shape.GetShapeSize() <= 0) return GRAPH_FAILED;
  if (shape.GetShapeSize() != op.get_input_desc_x().GetShape().GetShapeSize()) return GRAPH_FAILED;
  return op.update_output_desc_y(TensorDesc(shape));
}
INFER_FUNC_REG(ReshapesOneElement, ReshapeInferShape);
KERNEL(ReshapesOneElement) {
  const Floats f(ctx);
  std::copy_n(f.x, std::min<int64_t>(f.count, 1), f.y);
  return 0;
}

// Sound from here on.

// Its last bits follow the ranges.
FLOAT_MAP(SumsByRange) {
  const Floats f(ctx);
  std::mutex mutex;
  std::map<int64_t, float> sums;
  aicpu::CpuKernelUtils::ParallelFor(ctx, f.count, 1024, [&](int64_t begin, int64_t end) {
    const float sum = std::accumulate(f.x + begin, f.x + end, 0.0F);
    const std::lock_guard lock(mutex);
    sums[begin] = sum;
  });
  float total = 0;
  for (const auto& [begin, sum] : sums) total += sum;
  std::fill_n(f.y, f.count, total);
  return 0;
}

// It takes as much memory as it is told to.
FLOAT_MAP_WITH(SizesItsHeap, bins, Int, 1) {
  const int64_t bins = ctx.GetAttr("bins")->GetInt();
  if (bins < 1) return 1;
  return Floats(ctx).Scale(static_cast<float>(std::vector<double>(bins).size()));
}

FLOAT_MAP(TakesOnlyOneElement) { return Floats(ctx).count == 1 ? Floats(ctx).Scale() : 1; }

// Stands for one that is quadratic.
FLOAT_MAP(Slow) {
  while (Floats(ctx).count > 60'000) pause();
  return Floats(ctx).Scale();
}

// Takes float with float, or int8 with int32.
REG_OP(PairsDTypes)
    .INPUT(x, TensorType({DT_FLOAT, DT_INT8}))
    .INPUT(bias, TensorType({DT_FLOAT, DT_INT32}))
    .OUTPUT(y, TensorType({DT_FLOAT, DT_INT8}))
    .OP_END_FACTORY_REG(PairsDTypes);
COMMON_INFER_FUNC_REG(PairsDTypes, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));
KERNEL(PairsDTypes) {
  const auto is_float = [&](int input) {
    return ctx.Input(input)->GetDataType() == aicpu::DT_FLOAT;
  };
  std::memset(ctx.Output(0)->GetData(), 0, ctx.Output(0)->GetDataSize());
  return is_float(0) == is_float(1) ? 0 : -1;
}

FLOAT_MAP(Random) {
  std::mt19937 random(std::random_device{}());
  std::generate_n(static_cast<uint8_t*>(ctx.Output(0)->GetData()), ctx.Output(0)->GetDataSize(),
                  random);
  return 0;
}

// Writes the very bytes that unwritten outputs are filled with.
FLOAT_MAP(LooksUnwritten) {
  std::memset(ctx.Output(0)->GetData(), 0x3A, ctx.Output(0)->GetDataSize());
  return 0;
}

FLOAT_MAP(TakesOnlyEmptyOrRankNine) {
  const int32_t rank = ctx.Input(0)->GetTensorShape()->GetDims();
  return rank == 9 || Floats(ctx).count == 0 ? Floats(ctx).Scale() : 1;
}

}  // namespace ge
