// The names of dtypes and formats, which namespaces aicpu and ge number alike.
#pragma once

#include <string>
#include <utility>

#include "cpu_types.h"

namespace opserve::compat {

// clang-format off
#define OPSERVE_DTYPE(name) {aicpu::DT_##name, "DT_" #name}
inline constexpr std::pair<int, const char*> kDataTypeNames[] = {
    OPSERVE_DTYPE(FLOAT), OPSERVE_DTYPE(FLOAT16), OPSERVE_DTYPE(INT8),
    OPSERVE_DTYPE(INT32), OPSERVE_DTYPE(UINT8), OPSERVE_DTYPE(INT16),
    OPSERVE_DTYPE(UINT16), OPSERVE_DTYPE(UINT32), OPSERVE_DTYPE(INT64),
    OPSERVE_DTYPE(UINT64), OPSERVE_DTYPE(DOUBLE), OPSERVE_DTYPE(BOOL),
    OPSERVE_DTYPE(STRING), OPSERVE_DTYPE(DUAL_SUB_INT8), OPSERVE_DTYPE(DUAL_SUB_UINT8),
    OPSERVE_DTYPE(COMPLEX64), OPSERVE_DTYPE(COMPLEX128), OPSERVE_DTYPE(QINT8),
    OPSERVE_DTYPE(QINT16), OPSERVE_DTYPE(QINT32), OPSERVE_DTYPE(QUINT8),
    OPSERVE_DTYPE(QUINT16), OPSERVE_DTYPE(RESOURCE), OPSERVE_DTYPE(STRING_REF),
    OPSERVE_DTYPE(DUAL), OPSERVE_DTYPE(VARIANT), OPSERVE_DTYPE(BF16),
    OPSERVE_DTYPE(UNDEFINED), OPSERVE_DTYPE(INT4), OPSERVE_DTYPE(UINT1),
    OPSERVE_DTYPE(INT2), OPSERVE_DTYPE(UINT2),
};
#undef OPSERVE_DTYPE

#define OPSERVE_FORMAT(name) {aicpu::FORMAT_##name, #name}
inline constexpr std::pair<int, const char*> kFormatNames[] = {
    OPSERVE_FORMAT(NCHW), OPSERVE_FORMAT(NHWC), OPSERVE_FORMAT(ND),
    OPSERVE_FORMAT(NC1HWC0), OPSERVE_FORMAT(FRACTAL_Z), OPSERVE_FORMAT(CHWN),
    OPSERVE_FORMAT(HWCN), OPSERVE_FORMAT(NDHWC), OPSERVE_FORMAT(FRACTAL_NZ),
    OPSERVE_FORMAT(NCDHW), OPSERVE_FORMAT(DHWCN), OPSERVE_FORMAT(NDC1HWC0),
    OPSERVE_FORMAT(RESERVED), OPSERVE_FORMAT(ALL), OPSERVE_FORMAT(NULL),
};
#undef OPSERVE_FORMAT
// clang-format on

template <typename Names>
std::string NameOf(int value, const Names& names, const char* otherwise) {
  for (const auto& [known, name] : names) {
    if (known == value) return name;
  }
  return otherwise;
}

}  // namespace opserve::compat
