#include "proto_registry/ops/operand_rules.h"

#include "graph/operator_reg.h"

namespace ge {

std::optional<std::vector<Bounds>> MatchDims(const Operator& op, const char* input,
                                             std::vector<Bounds> pattern, const char* wanted) {
  const TensorDesc desc = op.GetInputDescByName(input);
  if (HasUnknownRank(desc)) return pattern;
  const std::vector<Bounds> dims = DimBounds(desc);
  bool fits = dims.size() == pattern.size();
  for (size_t i = 0; fits && i < dims.size(); ++i) {
    const std::optional<Bounds> both = Intersect(dims[i], pattern[i]);
    fits = both.has_value();
    if (fits) pattern[i] = *both;
  }
  if (fits) return pattern;
  OP_LOGE("", "%s is %s; use %s", input, ShapeToString(desc), wanted);
  return std::nullopt;
}

bool MayBeOneValue(const Operator& op, const char* input) {
  const TensorDesc desc = op.GetInputDescByName(input);
  if (ElementCountBounds(desc).Contains(1)) return true;
  OP_LOGE("", "%s is %s; use a scalar or one element", input, ShapeToString(desc));
  return false;
}

bool HaveOneDType(const Operator& op, const char* first, const char* second) {
  const DataType a = op.GetInputDescByName(first).GetDataType();
  const DataType b = op.GetInputDescByName(second).GetDataType();
  if (a == b) return true;
  OP_LOGE("", "%s is %s but %s is %s; give both the same dtype", first, ToString(a), second,
          ToString(b));
  return false;
}

}  // namespace ge
