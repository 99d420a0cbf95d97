#include "server/open_inference/datatypes.h"

#include <array>
#include <string>

#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve::open_inference {
namespace {

// The most usual first.
constexpr auto kDatatypes = std::to_array<Datatype>({
    {DType::kFloat, "FP32", inference::TYPE_FP32},
    {DType::kInt32, "INT32", inference::TYPE_INT32},
    {DType::kInt64, "INT64", inference::TYPE_INT64},
    {DType::kBool, "BOOL", inference::TYPE_BOOL},
    {DType::kFloat16, "FP16", inference::TYPE_FP16},
    {DType::kDouble, "FP64", inference::TYPE_FP64},
    {DType::kBfloat16, "BF16", inference::TYPE_BF16},
    {DType::kUint8, "UINT8", inference::TYPE_UINT8},
    {DType::kInt8, "INT8", inference::TYPE_INT8},
    {DType::kInt16, "INT16", inference::TYPE_INT16},
    {DType::kUint16, "UINT16", inference::TYPE_UINT16},
    {DType::kUint32, "UINT32", inference::TYPE_UINT32},
    {DType::kUint64, "UINT64", inference::TYPE_UINT64},
});

}  // namespace

std::optional<Datatype> DatatypeOf(DType dtype) {
  for (const Datatype& datatype : kDatatypes) {
    if (datatype.dtype == dtype) return datatype;
  }
  return std::nullopt;
}

DType TypicalDType(DTypeSet allowed) {
  for (const Datatype& datatype : kDatatypes) {
    if (allowed.Contains(datatype.dtype)) return datatype.dtype;
  }
  return DType::kUndefined;
}

absl::StatusOr<DType> ParseDatatype(std::string_view name) {
  for (const Datatype& datatype : kDatatypes) {
    if (name == datatype.name) return datatype.dtype;
  }
  const auto append_name = [](std::string* out, const Datatype& each) { *out += each.name; };
  return InvalidArgument("datatype ", Quote(name), " is not one of ",
                         absl::StrJoin(kDatatypes, ", ", append_name));
}

}  // namespace opserve::open_inference
