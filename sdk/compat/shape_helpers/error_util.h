// Messages with which a shape function refuses a call. What it reports goes to the client.
#pragma once

#include <cstdint>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "op_log.h"

// These take a finished message.
#define AICPU_INFER_SHAPE_CALL_ERR_REPORT(op_name, message) OP_LOGE(op_name, "%s", message)
#define AICPU_INFER_SHAPE_INNER_ERR_REPORT(op_name, message) OP_LOGE(op_name, "%s", message)
#define VECTOR_INFER_SHAPE_INNER_ERR_REPORT(op_name, message) OP_LOGE(op_name, "%s", message)
// These take a format.
#define CUBE_CALL_ERR_REPORT(op_name, ...) OP_LOGE(op_name, __VA_ARGS__)
#define CUBE_INNER_ERR_REPORT(op_name, ...) OP_LOGE(op_name, __VA_ARGS__)

namespace ge {

template <typename... Parts>
std::string ConcatString(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

// "[2, 3]"
template <typename T>
std::string DebugString(const std::vector<T>& values) {
  std::string text;
  for (const T& value : values) text += ConcatString(text.empty() ? "" : ", ", value);
  return "[" + text + "]";
}

// "[1..8, 2..2]"
template <typename T>
std::string DebugString(const std::vector<std::pair<T, T>>& ranges) {
  std::vector<std::string> texts;
  texts.reserve(ranges.size());
  for (const auto& [min, max] : ranges) texts.push_back(ConcatString(min, "..", max));
  return DebugString(texts);
}

inline std::string OtherErrMsg(const std::string& message) { return message; }

inline std::string GetInputInvalidErrMsg(const std::string& name) {
  return name + " is missing or invalid";
}

inline std::string UpdateParamErrMsg(const std::string& name) { return "cannot update " + name; }
inline std::string SetAttrErrMsg(const std::string& name) { return "cannot set attribute " + name; }

inline std::string GetShapeErrMsg(uint32_t input, const std::string& got,
                                  const std::string& wanted) {
  return ConcatString("input ", input, " has shape ", got, ", but must have ", wanted);
}

inline std::string GetShapeSizeErrMsg(uint32_t input, const std::string& got,
                                      const std::string& wanted) {
  return ConcatString("input ", input, " has size ", got, ", but must have ", wanted);
}

inline std::string GetAttrValueErrMsg(const std::string& name, const std::string& got,
                                      const std::string& wanted) {
  return ConcatString("attribute ", name, " is ", got, ", but must be ", wanted);
}

inline std::string GetAttrSizeErrMsg(const std::string& name, const std::string& got,
                                     const std::string& wanted) {
  return ConcatString("attribute ", name, " has length ", got, ", but must have ", wanted);
}

// Note that these two take what is wanted first.
inline std::string GetInputFormatNotSupportErrMsg(const std::string& name,
                                                  const std::string& wanted,
                                                  const std::string& got) {
  return ConcatString(name, " has format ", got, ", but must have ", wanted);
}

inline std::string GetInputDtypeNotSupportErrMsg(const std::string& name, const std::string& wanted,
                                                 const std::string& got) {
  return ConcatString(name, " has dtype ", got, ", but must have ", wanted);
}

}  // namespace ge
