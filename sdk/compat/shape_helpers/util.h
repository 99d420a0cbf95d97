// The checks and ready-made inferences that shape functions commonly use. Those that return bool
// give true for success, and log why otherwise.
#pragma once

// Shape functions use these without including them.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "error_util.h"
#include "op_const.h"
#include "op_desc_utils.h"
#include "type_utils.h"

// When `failed` is true.
#define CHECK(failed, log, leave) OP_CHECK(failed, log, leave)

// Expects the operator to be in a variable named `op`.
#define PREPARE_DYNAMIC_SHAPE(inputs) \
  ::ge::OpDescUtils::GetOpDescFromOperator(op)->SetOpInferDepends(inputs)

#define DYNAMIC_SHAPE_NOT_SUPPORTED(op)            \
  OP_CHECK(::opserve::compat::HasUnknownInput(op), \
           OP_LOGE(op, "its inputs' shapes must be known"), return ::ge::GRAPH_FAILED)

namespace opserve::compat {

inline bool HasUnknownInput(const ge::Operator& op) {
  for (uint32_t index = 0; !op.GetInputDesc(index).GetName().empty(); ++index) {
    if (ge::GeShape(op.GetInputDesc(index).GetShape().GetDims()).IsUnknownShape()) return true;
  }
  return false;
}

}  // namespace opserve::compat

namespace ge {

using std::make_pair;  // NOLINT(misc-unused-using-decls)
using std::map;        // NOLINT(misc-unused-using-decls)
using std::pair;       // NOLINT(misc-unused-using-decls)

constexpr size_t INPUT_NUM0 = 0, INPUT_NUM1 = 1, INPUT_NUM2 = 2, INPUT_NUM3 = 3, INPUT_NUM4 = 4,
                 INPUT_NUM5 = 5, INPUT_NUM6 = 6, INPUT_NUM7 = 7, INPUT_NUM8 = 8, INPUT_NUM9 = 9;
constexpr size_t DIM_SIZE0 = 0, DIM_SIZE1 = 1, DIM_SIZE2 = 2, DIM_SIZE3 = 3, DIM_SIZE4 = 4,
                 DIM_SIZE5 = 5, DIM_SIZE6 = 6, DIM_SIZE7 = 7, DIM_SIZE8 = 8;
constexpr size_t DIM_INDEX0 = 0, DIM_INDEX1 = 1, DIM_INDEX2 = 2, DIM_INDEX3 = 3, DIM_INDEX4 = 4,
                 DIM_INDEX5 = 5, DIM_INDEX6 = 6, DIM_INDEX7 = 7, DIM_INDEX8 = 8;
constexpr int32_t DIM_VALUE0 = 0, DIM_VALUE1 = 1, DIM_VALUE2 = 2, DIM_VALUE3 = 3, DIM_VALUE4 = 4,
                  DIM_VALUE5 = 5, DIM_VALUE6 = 6, DIM_VALUE7 = 7, DIM_VALUE8 = 8;
constexpr int32_t NUM_VALUE0 = 0, NUM_VALUE1 = 1, NUM_VALUE2 = 2, NUM_VALUE3 = 3, NUM_VALUE4 = 4,
                  NUM_VALUE5 = 5, NUM_VALUE6 = 6, NUM_VALUE7 = 7, NUM_VALUE8 = 8;
constexpr int32_t INDEX_VALUE0 = 0, INDEX_VALUE1 = 1, INDEX_VALUE2 = 2, INDEX_VALUE3 = 3,
                  INDEX_VALUE4 = 4, INDEX_VALUE5 = 5, INDEX_VALUE6 = 6, INDEX_VALUE7 = 7,
                  INDEX_VALUE8 = 8;

constexpr int32_t AXIS_NCHW_DIM_N = 0, AXIS_NCHW_DIM_C = 1, AXIS_NCHW_DIM_H = 2,
                  AXIS_NCHW_DIM_W = 3;
constexpr int32_t AXIS_NHWC_DIM_N = 0, AXIS_NHWC_DIM_H = 1, AXIS_NHWC_DIM_W = 2,
                  AXIS_NHWC_DIM_C = 3;

inline std::string to_string(const std::vector<int64_t>& dims) { return DebugString(dims); }
inline std::string to_string(const Shape& shape) { return DebugString(shape.GetDims()); }
inline std::string to_string(const GeShape& shape) { return DebugString(shape.GetDims()); }
inline std::string to_string(const GeTensorDesc::Ranges& ranges) { return DebugString(ranges); }

inline bool IsUnknownRankShape(const std::vector<int64_t>& dims) { return dims == UNKNOWN_RANK; }
inline bool IsUnknownRankShape(const GeShape& shape) { return shape.IsUnknownDimNum(); }
// Whether a dim is unknown.
inline bool IsUnknownVec(const std::vector<int64_t>& dims) {
  return std::count(dims.begin(), dims.end(), UNKNOWN_DIM) > 0;
}
inline bool IsUnKnownShape(const std::vector<int64_t>& dims) { return IsUnknownVec(dims); }
// Whether a dim or the rank is.
inline bool IsUnknown(const std::vector<int64_t>& dims) { return GeShape(dims).IsUnknownShape(); }

// If `ranges` is empty, fills it with all that the dims themselves say.
inline void MakeUpShapeRange(const std::vector<int64_t>& dims, GeTensorDesc::Ranges& ranges) {
  if (!ranges.empty() || IsUnknownRankShape(dims)) return;
  for (const int64_t dim : dims) ranges.emplace_back(std::max<int64_t>(dim, 0), dim);
}
inline void MakeUpShapeRange(const GeShape& shape, GeTensorDesc::Ranges& ranges) {
  MakeUpShapeRange(shape.GetDims(), ranges);
}

inline bool CheckInputDataType(const Operator& op, const std::string& input,
                               const std::vector<DataType>& allowed) {
  const DataType data_type = op.GetInputDesc(input).GetDataType();
  if (std::count(allowed.begin(), allowed.end(), data_type) > 0) return true;
  std::vector<std::string> names(allowed.size());
  std::transform(allowed.begin(), allowed.end(), names.begin(), TypeUtils::DataTypeToSerialString);
  OP_LOGE(op, "%s is %s, but must be one of %s", input,
          TypeUtils::DataTypeToSerialString(data_type), DebugString(names));
  return false;
}

inline bool CheckTwoInputDtypeSame(const Operator& op, const std::string& first,
                                   const std::string& second) {
  const DataType a = op.GetInputDesc(first).GetDataType();
  const DataType b = op.GetInputDesc(second).GetDataType();
  OP_LOGE_IF(a != b, false, op, "%s is %s and %s is %s, but they must have one dtype", first,
             TypeUtils::DataTypeToSerialString(a), second, TypeUtils::DataTypeToSerialString(b));
  return true;
}

inline bool CheckInputDtypeSame(const Operator& op, const std::vector<std::string>& inputs) {
  return std::all_of(inputs.begin(), inputs.end(), [&](const std::string& input) {
    return CheckTwoInputDtypeSame(op, inputs.front(), input);
  });
}

// Gives `output` the broadcast of the inputs' shapes and ranges.
inline bool InferShapeRangeTwoInOneOutBroadcast(Operator& op, const std::string& first,
                                                const std::string& second,
                                                const std::string& output) {
  return opserve::InferBroadcastShape(op, {first, second}, output) == GRAPH_SUCCESS;
}

// The same, and the first input's dtype.
inline bool InferShapeAndTypeTwoInOneOutBroadcast(Operator& op, const std::string& first,
                                                  const std::string& second,
                                                  const std::string& output) {
  TensorDesc desc = op.GetOutputDesc(output);
  desc.SetDataType(op.GetInputDesc(first).GetDataType());
  return op.UpdateOutputDesc(output, desc) == GRAPH_SUCCESS &&
         InferShapeRangeTwoInOneOutBroadcast(op, first, second, output);
}

// The same, and says whether the result is partly unknown. Ports are names or indices.
template <typename First, typename Second, typename Output>
bool InferShapeAndTypeTwoInOneOutBroadcast(Operator& op, const First& first, const Second& second,
                                           const Output& output, bool& is_dynamic) {
  const bool is_inferred = InferShapeAndTypeTwoInOneOutBroadcast(
      op, op.GetInputDesc(first).GetName(), op.GetInputDesc(second).GetName(),
      op.GetOutputDesc(output).GetName());
  is_dynamic = IsUnknown(op.GetOutputDesc(output).GetShape().GetDims());
  return is_inferred;
}

// Describes each output as the input is described.
inline bool OneInOneOutDynamicInfer(Operator op, const std::string& input,
                                    const std::vector<std::string>& outputs) {
  return std::all_of(outputs.begin(), outputs.end(), [&](const std::string& output) {
    return opserve::InferSameAs(op, input, output) == GRAPH_SUCCESS;
  });
}

// The same for two inputs of one shape, of which the second may know dims that the first does not.
inline bool TwoInOneOutDynamicInferNoBroadcast(Operator& op, const std::string& first,
                                               const std::string& second,
                                               const std::vector<std::string>& outputs) {
  TensorDesc desc = op.GetInputDesc(first);
  std::vector<int64_t> dims = desc.GetShape().GetDims();
  const std::vector<int64_t> others = op.GetInputDesc(second).GetShape().GetDims();
  if (IsUnknownRankShape(dims)) dims = others;
  for (size_t axis = 0; dims.size() == others.size() && axis < dims.size(); ++axis) {
    if (dims[axis] == UNKNOWN_DIM && others[axis] >= 0) dims[axis] = others[axis];
  }
  desc.SetShape(Shape(dims));
  return std::all_of(outputs.begin(), outputs.end(), [&](const std::string& output) {
    return op.UpdateOutputDesc(output, desc) == GRAPH_SUCCESS;
  });
}

inline bool OneInOneOutDynamicInfer(const Operator& op, int64_t input,
                                    const std::vector<int64_t>& outputs) {
  std::vector<std::string> names;
  names.reserve(outputs.size());
  for (const int64_t output : outputs) names.push_back(op.GetOutputDesc(output).GetName());
  return OneInOneOutDynamicInfer(op, op.GetInputDesc(input).GetName(), names);
}

}  // namespace ge
