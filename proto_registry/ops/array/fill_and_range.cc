// Operators that make a tensor from a few numbers.
#include <algorithm>
#include <cmath>
#include <variant>

#include "core/element.h"
#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(Fill)
    .INPUT(dims, TensorType::IndexNumberType())
    .INPUT(value, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(Fill);

OPSERVE_OP_INFO(Fill)
    .Description("A tensor of the shape dims, filled with the one element of value.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

IMPLEMT_INFERFUNC(Fill, InferFill) {
  RETURN_IF_REFUSED(CheckOneElement(op, "value"));
  std::optional<Dims> dims;
  RETURN_IF_REFUSED(ReadShape(op, "dims", dims));
  return SetY(op, dims, op.get_input_desc_value().GetDataType());
}

INFER_FUNC_REG(Fill, InferFill);

REG_OP(Range)
    .INPUT(start, TensorType::RealNumberType())
    .INPUT(limit, TensorType::RealNumberType())
    .INPUT(delta, TensorType::RealNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .OP_END_FACTORY_REG(Range);

OPSERVE_OP_INFO(Range)
    .Description(
        "The vector start, start + delta, start + 2 delta... that stops before limit.\n"
        "The three have one element each and the same dtype. A delta that is 0 or leads away from "
        "limit is refused, as are NaN and infinities. The length is ceil((limit - start) / delta), "
        "which is exact for integers and computed in float32 for floats other than float64; "
        "rounding may let the last element reach limit. Each float is start + i * delta, computed "
        "in float64 and then rounded, so errors do not add up.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(2);

// UINT64_MAX if there are more. REQUIRES: delta leads from start to limit.
template <typename T>
static uint64_t CountRangeSteps(T start, T limit, T delta) {
  if constexpr (std::is_floating_point_v<T>) {
    // A quotient that underflows still leaves room for start.
    const T steps = std::max<T>(std::ceil((limit - start) / delta), 1);
    return steps < 0x1p63 ? static_cast<uint64_t>(steps) : UINT64_MAX;
  } else {
    const auto distance = [](T a, T b) {
      return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
    };
    return (distance(start, limit) - 1) / distance(delta, 0) + 1;
  }
}

template <typename T>
static graphStatus InferRangeLength(T start, T limit, T delta, Bounds& length) {
  constexpr bool kIsFloat = std::is_floating_point_v<T>;
  const auto refuse = [&](const char* advice) {
    OP_LOGE("",
            kIsFloat ? "start is %g, limit %g and delta %g; %s"
                     : "start is %d, limit %d and delta %d; %s",
            start, limit, delta, advice);
    return GRAPH_FAILED;
  };
  if constexpr (kIsFloat) {
    if (!std::isfinite(limit - start) || !std::isfinite(delta)) {
      return refuse("use finite values, with a finite limit - start");
    }
  }
  if (delta == 0 || (delta > 0 ? start > limit : start < limit)) {
    return refuse("use a delta that leads from start to limit");
  }
  const uint64_t steps = start == limit ? 0 : CountRangeSteps(start, limit, delta);
  if (steps > INT64_MAX) return refuse("that is too many elements, so use a larger delta");
  length = Exactly(static_cast<int64_t>(steps));
  return GRAPH_SUCCESS;
}

IMPLEMT_INFERFUNC(Range, InferRange) {
  const Input start(op, "start");
  std::vector<opserve::Element> values;
  for (const char* port : {"start", "limit", "delta"}) {
    RETURN_IF_REFUSED(CheckSameDType(start, Input(op, port)));
    RETURN_IF_REFUSED(CheckOneElement(op, port));
    Tensor tensor;
    if (op.GetInputConstData(port, tensor) != GRAPH_SUCCESS) continue;
    values.push_back(opserve::LoadElement(static_cast<opserve::DType>(start.dtype),
                                          reinterpret_cast<const std::byte*>(tensor.GetData())));
  }
  Bounds length;
  const auto infer = [&]<typename Loaded, typename T = Loaded>() {
    const auto value = [&](size_t i) { return static_cast<T>(std::get<Loaded>(values[i])); };
    RETURN_IF_REFUSED(InferRangeLength(value(0), value(1), value(2), length));
    return SetY(op, Dims{length}, start.dtype);
  };
  if (values.size() < 3) return SetY(op, Dims{length}, start.dtype);
  if (std::holds_alternative<int64_t>(values[0])) return infer.operator()<int64_t>();
  if (std::holds_alternative<uint64_t>(values[0])) return infer.operator()<uint64_t>();
  if (start.dtype == DT_DOUBLE) return infer.operator()<double>();
  return infer.operator()<double, float>();
}

INFER_FUNC_REG(Range, InferRange);

}  // namespace ge
