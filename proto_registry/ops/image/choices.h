#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>

#include "proto_registry/ops/operands.h"

namespace ge {

// Fails, and logs why, unless a String attribute is one of `choices`.
inline graphStatus CheckChoiceAttr(const Operator& op, const char* name,
                                   std::initializer_list<const char*> choices) {
  std::string value;
  op.GetAttr(name, value);
  if (std::ranges::find(choices, value) != choices.end()) return GRAPH_SUCCESS;
  std::string listed;
  for (const char* choice : choices) listed.append(listed.empty() ? "\"" : "\", \"").append(choice);
  OP_LOGE("", "attribute \"%s\" is \"%s\"; use one of %s\"", name, value.substr(0, 40), listed);
  return GRAPH_FAILED;
}

}  // namespace ge
