#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "core/dtype.h"

namespace opserve {

inline constexpr auto kSafetensorsDTypes = std::to_array<std::pair<std::string_view, DType>>({
    {"BOOL", DType::kBool},
    {"U8", DType::kUint8},
    {"I8", DType::kInt8},
    {"U16", DType::kUint16},
    {"I16", DType::kInt16},
    {"U32", DType::kUint32},
    {"I32", DType::kInt32},
    {"U64", DType::kUint64},
    {"I64", DType::kInt64},
    {"F16", DType::kFloat16},
    {"BF16", DType::kBfloat16},
    {"F32", DType::kFloat},
    {"F64", DType::kDouble},
    {"C64", DType::kComplex64},
});

}  // namespace opserve
