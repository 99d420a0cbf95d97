#include "core/dtype.h"

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "core/status.h"

namespace opserve {
namespace {

struct DTypeInfo {
  DType dtype = DType::kUndefined;
  DTypeKind kind = DTypeKind::kNone;
  size_t size = 0;
  std::string_view name;
  std::string_view alias = {};
};

constexpr auto kDTypes = std::to_array<DTypeInfo>({
    {DType::kFloat16, DTypeKind::kFloat, 2, "float16", "half"},
    {DType::kBfloat16, DTypeKind::kFloat, 2, "bfloat16", "bf16"},
    {DType::kFloat, DTypeKind::kFloat, 4, "float32", "float"},
    {DType::kDouble, DTypeKind::kFloat, 8, "float64", "double"},
    {DType::kInt8, DTypeKind::kSigned, 1, "int8"},
    {DType::kInt16, DTypeKind::kSigned, 2, "int16"},
    {DType::kInt32, DTypeKind::kSigned, 4, "int32"},
    {DType::kInt64, DTypeKind::kSigned, 8, "int64"},
    {DType::kUint8, DTypeKind::kUnsigned, 1, "uint8"},
    {DType::kUint16, DTypeKind::kUnsigned, 2, "uint16"},
    {DType::kUint32, DTypeKind::kUnsigned, 4, "uint32"},
    {DType::kUint64, DTypeKind::kUnsigned, 8, "uint64"},
    {DType::kBool, DTypeKind::kBool, 1, "bool"},
    {DType::kComplex64, DTypeKind::kComplex, 8, "complex64"},
    {DType::kComplex128, DTypeKind::kComplex, 16, "complex128"},
    {DType::kQint8, DTypeKind::kSigned, 1, "qint8"},
    {DType::kQint16, DTypeKind::kSigned, 2, "qint16"},
    {DType::kQint32, DTypeKind::kSigned, 4, "qint32"},
    {DType::kQuint8, DTypeKind::kUnsigned, 1, "quint8"},
    {DType::kQuint16, DTypeKind::kUnsigned, 2, "quint16"},
});

constexpr auto kByNumber = [] {
  std::array<DTypeInfo, static_cast<size_t>(DType::kUndefined) + 1> table{};
  for (const DTypeInfo& info : kDTypes) table[static_cast<size_t>(info.dtype)] = info;
  return table;
}();

const DTypeInfo& InfoOf(DType dtype) {
  const auto number = static_cast<size_t>(dtype);
  return number < kByNumber.size() ? kByNumber[number] : kByNumber.back();
}

}  // namespace

size_t SizeOf(DType dtype) { return InfoOf(dtype).size; }

DTypeKind KindOf(DType dtype) { return InfoOf(dtype).kind; }

std::string DTypeName(DType dtype) {
  if (dtype == DType::kUndefined) return "undefined";
  const std::string_view name = InfoOf(dtype).name;
  return name.empty() ? Cat("dtype ", static_cast<int32_t>(dtype)) : std::string(name);
}

std::optional<DType> ParseDType(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(AbslView(name));
  std::string_view bare = lower;
  if (bare.starts_with("dt_")) bare.remove_prefix(3);
  if (bare.empty()) return std::nullopt;
  for (const DTypeInfo& info : kDTypes) {
    if (bare == info.name || bare == info.alias) return info.dtype;
  }
  return std::nullopt;
}

DTypeSet DTypeSet::All() {
  DTypeSet all;
  for (const DTypeInfo& info : kDTypes) all.Insert(info.dtype);
  return all;
}

std::vector<DType> DTypeSet::ToVector() const {
  std::vector<DType> members;
  for (const DTypeInfo& info : kDTypes) {
    if (Contains(info.dtype)) members.push_back(info.dtype);
  }
  return members;
}

std::string DTypeSet::ToString() const {
  return absl::StrJoin(ToVector(), ", ",
                       [](std::string* out, DType dtype) { out->append(DTypeName(dtype)); });
}

}  // namespace opserve
