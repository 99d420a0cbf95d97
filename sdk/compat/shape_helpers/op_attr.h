// Reads an attribute that is given as (position, name); only the name matters here.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "graph/operator_reg.h"

namespace ops {

template <typename T>
bool GetAttrValue(const ge::Operator& op, const std::pair<int64_t, std::string>& attr, T& value) {
  if (op.GetAttr(attr.second, value) == ge::GRAPH_SUCCESS) return true;
  OP_LOGE(op, "attribute %s is missing or has another type", attr.second);
  return false;
}

// Always succeeds.
template <typename T, typename Default>
bool GetAttrValue(const ge::Operator& op, const std::pair<int64_t, std::string>& attr, T& value,
                  const Default& otherwise) {
  if (op.GetAttr(attr.second, value) != ge::GRAPH_SUCCESS) value = otherwise;
  return true;
}

}  // namespace ops
