// The part of kernel_util.h that makes text for messages.
#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "cpu_types.h"
#include "enum_names.h"

namespace aicpu {

// "DT_FLOAT" and so on.
inline std::string DTypeStr(DataType data_type) {
  return opserve::compat::NameOf(data_type, opserve::compat::kDataTypeNames, "DT_UNDEFINED");
}

// The inverse of DTypeStr.
inline DataType DType(const std::string& text) {
  for (const auto& [data_type, name] : opserve::compat::kDataTypeNames) {
    if (text == name) return static_cast<DataType>(data_type);
  }
  return DT_UNDEFINED;
}

// "NCHW" and so on.
inline std::string FormatToSerialString(Format format) {
  return opserve::compat::NameOf(format, opserve::compat::kFormatNames, "UNDEFINED");
}

template <typename... Parts>
std::string ConcatString(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

// "2, 3"
template <typename T>
std::string VectorToString(const std::vector<T>& values) {
  std::string text;
  for (size_t i = 0; i < values.size(); ++i) text += ConcatString(i == 0 ? "" : ", ", values[i]);
  return text;
}

template <typename T>
std::string FmtToStr(const T& value) {
  return ConcatString("[", value, "]");
}

}  // namespace aicpu
