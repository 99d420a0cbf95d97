// The part of kernel_util.h that makes text for messages.
#pragma once

#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "cpu_types.h"

namespace opserve::compat {

// clang-format off
#define OPSERVE_NAMED(prefix, name) {aicpu::prefix##name, #name}
inline constexpr std::pair<aicpu::DataType, const char*> kDataTypeNames[] = {
    OPSERVE_NAMED(DT_, FLOAT), OPSERVE_NAMED(DT_, FLOAT16),
    OPSERVE_NAMED(DT_, INT8), OPSERVE_NAMED(DT_, INT32),
    OPSERVE_NAMED(DT_, UINT8), OPSERVE_NAMED(DT_, INT16),
    OPSERVE_NAMED(DT_, UINT16), OPSERVE_NAMED(DT_, UINT32),
    OPSERVE_NAMED(DT_, INT64), OPSERVE_NAMED(DT_, UINT64),
    OPSERVE_NAMED(DT_, DOUBLE), OPSERVE_NAMED(DT_, BOOL),
    OPSERVE_NAMED(DT_, STRING), OPSERVE_NAMED(DT_, DUAL_SUB_INT8),
    OPSERVE_NAMED(DT_, DUAL_SUB_UINT8), OPSERVE_NAMED(DT_, COMPLEX64),
    OPSERVE_NAMED(DT_, COMPLEX128), OPSERVE_NAMED(DT_, QINT8),
    OPSERVE_NAMED(DT_, QINT16), OPSERVE_NAMED(DT_, QINT32),
    OPSERVE_NAMED(DT_, QUINT8), OPSERVE_NAMED(DT_, QUINT16),
    OPSERVE_NAMED(DT_, RESOURCE), OPSERVE_NAMED(DT_, STRING_REF),
    OPSERVE_NAMED(DT_, DUAL), OPSERVE_NAMED(DT_, VARIANT),
    OPSERVE_NAMED(DT_, BF16), OPSERVE_NAMED(DT_, UNDEFINED),
    OPSERVE_NAMED(DT_, INT4), OPSERVE_NAMED(DT_, UINT1),
    OPSERVE_NAMED(DT_, INT2), OPSERVE_NAMED(DT_, UINT2),
};
inline constexpr std::pair<aicpu::Format, const char*> kFormatNames[] = {
    OPSERVE_NAMED(FORMAT_, NCHW), OPSERVE_NAMED(FORMAT_, NHWC),
    OPSERVE_NAMED(FORMAT_, ND), OPSERVE_NAMED(FORMAT_, NC1HWC0),
    OPSERVE_NAMED(FORMAT_, FRACTAL_Z), OPSERVE_NAMED(FORMAT_, CHWN),
    OPSERVE_NAMED(FORMAT_, HWCN), OPSERVE_NAMED(FORMAT_, NDHWC),
    OPSERVE_NAMED(FORMAT_, FRACTAL_NZ), OPSERVE_NAMED(FORMAT_, NCDHW),
    OPSERVE_NAMED(FORMAT_, DHWCN), OPSERVE_NAMED(FORMAT_, NDC1HWC0),
    OPSERVE_NAMED(FORMAT_, RESERVED), OPSERVE_NAMED(FORMAT_, ALL),
    OPSERVE_NAMED(FORMAT_, NULL),
};
#undef OPSERVE_NAMED
// clang-format on

}  // namespace opserve::compat

namespace aicpu {

// "DT_FLOAT" and so on.
inline std::string DTypeStr(DataType data_type) {
  for (const auto& [known, name] : opserve::compat::kDataTypeNames) {
    if (known == data_type) return std::string("DT_") + name;
  }
  return "DT_UNDEFINED";
}

// The inverse of DTypeStr.
inline DataType DType(const std::string& text) {
  for (const auto& [data_type, name] : opserve::compat::kDataTypeNames) {
    if (text == std::string("DT_") + name) return data_type;
  }
  return DT_UNDEFINED;
}

// "NCHW" and so on.
inline std::string FormatToSerialString(Format format) {
  for (const auto& [known, name] : opserve::compat::kFormatNames) {
    if (known == format) return name;
  }
  return "UNDEFINED";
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
