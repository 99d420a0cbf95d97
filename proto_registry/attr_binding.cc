#include "proto_registry/attr_binding.h"

#include <optional>

#include "absl/strings/str_join.h"
#include "core/limits.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

// One step towards `wanted`, or nothing if there is none.
struct Widening {
  AttrType wanted;

  std::optional<Attr> operator()(int64_t value) const {
    const bool wants_float = wanted == AttrType::kFloat || wanted == AttrType::kListFloat;
    return wants_float ? Attr(static_cast<float>(value)) : Attr(std::vector{value});
  }
  std::optional<Attr> operator()(DType value) const {
    return wanted == AttrType::kInt ? Attr(static_cast<int64_t>(value)) : Attr(std::vector{value});
  }
  std::optional<Attr> operator()(const std::vector<int64_t>& values) const {
    if (wanted != AttrType::kListFloat) return std::vector<std::vector<int64_t>>{values};
    std::vector<float> floats;
    floats.reserve(values.size());
    for (const int64_t value : values) floats.push_back(static_cast<float>(value));
    return floats;
  }
  template <typename T>
  std::optional<Attr> operator()(const T& value) const {
    return std::vector<T>{value};
  }
  template <typename T>
  std::optional<Attr> operator()(const std::vector<T>& /*values*/) const {
    return std::nullopt;
  }
};

absl::Status Conform(AttrType wanted, Attr& attr) {
  if (TypeOf(attr) == wanted) return absl::OkStatus();
  std::optional<Attr> widened = attr;
  while (widened && TypeOf(*widened) != wanted) widened = std::visit(Widening{wanted}, *widened);
  if (!widened) {
    return InvalidArgument("must be of type ", AttrTypeName(wanted), ", but got the ",
                           AttrTypeName(TypeOf(attr)), " ", AttrToString(attr));
  }
  attr = *std::move(widened);
  return absl::OkStatus();
}

absl::Status CheckValue(const Attr& attr) {
  if (const size_t bytes = AttrBytes(attr); bytes > limits::kMaxAttrBytes) {
    return InvalidArgument("holds ", FormatBytes(bytes), ", above the limit of ",
                           FormatBytes(limits::kMaxAttrBytes));
  }
  if (const auto* tensor = std::get_if<Tensor>(&attr)) return CheckTensor(*tensor);
  if (const auto* tensors = std::get_if<std::vector<Tensor>>(&attr)) {
    for (const Tensor& tensor : *tensors) OPSERVE_RETURN_IF_ERROR(CheckTensor(tensor));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status UnknownAttr(const Prototype& prototype, const std::string& name) {
  const auto append_name = [](std::string* out, const AttrSpec& spec) { out->append(spec.name); };
  return InvalidArgument(
      "unknown attribute ", Quote(name),
      prototype.attrs.empty() ? "; the operator takes none" : "; the attributes are ",
      absl::StrJoin(prototype.attrs, ", ", append_name));
}

absl::Status ConformAttrs(const Prototype& prototype, AttrMap& attrs) {
  for (auto& [name, attr] : attrs) {
    const AttrSpec* spec = prototype.FindAttr(name);
    if (spec == nullptr) return UnknownAttr(prototype, name);
    absl::Status status = CheckValue(attr);
    if (status.ok()) status = Conform(spec->type, attr);
    if (!status.ok()) return WithContext(Cat("attribute \"", name, "\""), status);
  }
  return absl::OkStatus();
}

absl::Status CheckRequiredAttrs(const Prototype& prototype, const AttrMap& attrs) {
  for (const AttrSpec& spec : prototype.attrs) {
    if (!spec.default_value && !attrs.contains(spec.name)) {
      return InvalidArgument("the required attribute \"", spec.name, "\" (",
                             AttrTypeName(spec.type), ") is missing");
    }
  }
  return absl::OkStatus();
}

}  // namespace opserve
