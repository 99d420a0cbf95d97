#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/dtype.h"
#include "core/tensor.h"

namespace opserve {

// In the order of Attr's alternatives.
enum class AttrType {
  kInt,
  kFloat,
  kBool,
  kString,
  kType,
  kTensor,
  kListInt,
  kListFloat,
  kListBool,
  kListString,
  kListType,
  kListTensor,
  kListListInt,
};

// An attribute's value.
using Attr =
    std::variant<int64_t, float, bool, std::string, DType, Tensor, std::vector<int64_t>,
                 std::vector<float>, std::vector<bool>, std::vector<std::string>,
                 std::vector<DType>, std::vector<Tensor>, std::vector<std::vector<int64_t>>>;

using AttrMap = std::map<std::string, Attr, std::less<>>;

inline AttrType TypeOf(const Attr& attr) { return static_cast<AttrType>(attr.index()); }

// As a prototype spells it: "ListInt".
std::string_view AttrTypeName(AttrType type);

// For people to read: -1, 0.5, true, "edge", int32, [0, 1].
std::string AttrToString(const Attr& attr);

// Roughly the memory that the value holds.
size_t AttrBytes(const Attr& attr);

}  // namespace opserve
