// Helpers for dtypes and formats.
#pragma once

#include <cstdint>
#include <string>

#include "../enum_names.h"
#include "graph/types.h"

namespace ge {

// A format's low byte; the vendor keeps a variant of it in the others.
inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xFF; }

class TypeUtils {
 public:
  // "DT_FLOAT" and so on.
  static std::string DataTypeToSerialString(DataType data_type) {
    return opserve::compat::NameOf(data_type, opserve::compat::kDataTypeNames, "DT_UNDEFINED");
  }

  // "NCHW" and so on.
  static std::string FormatToSerialString(Format format) {
    return opserve::compat::NameOf(format, opserve::compat::kFormatNames, "UNDEFINED");
  }
};

}  // namespace ge
