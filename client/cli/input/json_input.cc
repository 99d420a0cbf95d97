#include "client/cli/input/json_input.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include "absl/strings/strip.h"
#include "core/files/text_file.h"
#include "core/status.h"
#include "core/text/element_text.h"
#include "core/text/json_text.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

using Json = nlohmann::json;

absl::StatusOr<Json> ParseDocument(std::string_view bytes) {
  const absl::StatusOr<std::string_view> text = TextOfFile(bytes);
  if (!text.ok()) return InvalidArgument("the file ", text.status().message());
  if (Trim(*text).empty()) return InvalidArgument("the file is empty");
  try {
    return Json::parse(QuoteNonFiniteNumbers(*text), /*cb=*/nullptr, /*allow_exceptions=*/true,
                       /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    constexpr size_t kMostShown = 240;
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find(' ') + 1);  // The library's "[json.exception...]" tag.
    return InvalidArgument("invalid JSON: ", Printable(cause, kMostShown));
  }
}

absl::StatusOr<Element> ToElement(const Json& json) {
  if (json.is_boolean()) return Element(json.get<bool>());
  if (json.is_number_unsigned()) return Element(json.get<uint64_t>());
  if (json.is_number_integer()) return Element(json.get<int64_t>());
  if (json.is_number_float()) return Element(json.get<double>());
  if (json.is_string()) return ParseElement(json.get_ref<const std::string&>());
  if (json.is_null()) return InvalidArgument(R"(null is not a number; for NaN, write "NaN")");
  return InvalidArgument("an object is not a number");
}

absl::Status Walk(const Json& json, LiteralBuilder& builder) {
  if (!json.is_array()) {
    const absl::StatusOr<Element> element = ToElement(json);
    return element.ok() ? builder.Add(*element) : builder.AtNextItem(element.status());
  }
  OPSERVE_RETURN_IF_ERROR(builder.BeginList());
  for (const Json& item : json) OPSERVE_RETURN_IF_ERROR(Walk(item, builder));
  return builder.EndList();
}

absl::StatusOr<Literal> ToLiteral(const Json& json) {
  LiteralBuilder builder;
  OPSERVE_RETURN_IF_ERROR(Walk(json, builder));
  return std::move(builder).Finish();
}

absl::StatusOr<Dims> ToShape(const Json& json) {
  OPSERVE_ASSIGN_OR_RETURN(const Literal literal, ToLiteral(json));
  if (literal.shape.size() != 1) return InvalidArgument("it must be a list of sizes");
  OPSERVE_ASSIGN_OR_RETURN(const Tensor dims, Convert(literal, {.dtype = DType::kInt64}));
  const std::span<const int64_t> sizes = dims.data.As<int64_t>();
  return Dims(sizes.begin(), sizes.end());
}

// Null counts as absent.
const Json* Member(const Json& object, const char* key) {
  const auto member = object.find(key);
  return member == object.end() || member->is_null() ? nullptr : &*member;
}

std::string_view NameIn(const Json& json) {
  return json.is_string() ? Trim(json.get_ref<const std::string&>()) : json.type_name();
}

absl::StatusOr<Value> ReadTensorObject(const Json& object) {
  const Json* const data = Member(object, "data");
  if (data == nullptr) {
    return InvalidArgument(R"(the object has no "data"; write a list, or )",
                           R"({"dtype": "float32", "shape": [2], "data": [1, 2]})");
  }
  OPSERVE_ASSIGN_OR_RETURN(Literal literal, ToLiteral(*data));
  if (const Json* const member = Member(object, "shape")) {
    const absl::StatusOr<Dims> shape = ToShape(*member);
    OPSERVE_RETURN_IF_ERROR(WithContext(R"("shape")", shape.status()));
    OPSERVE_RETURN_IF_ERROR(CheckReshape(literal.shape, *shape));
    literal.shape = *shape;
  }
  const Json* const dtype_name = Member(object, "dtype");
  const Json* const format_name = Member(object, "format");
  if (dtype_name == nullptr) {
    if (format_name != nullptr) return InvalidArgument(R"("format" needs a "dtype" beside it)");
    return Value(std::move(literal));
  }
  OPSERVE_ASSIGN_OR_RETURN(const DType dtype, ParseDTypeName(NameIn(*dtype_name)));
  OPSERVE_ASSIGN_OR_RETURN(Tensor tensor, Convert(std::move(literal), {.dtype = dtype}));
  if (format_name != nullptr) {
    OPSERVE_ASSIGN_OR_RETURN(tensor.format, ParseFormatName(NameIn(*format_name)));
  }
  return Value(std::move(tensor));
}

}  // namespace

bool LooksLikeJson(std::string_view text) {
  const absl::StatusOr<std::string_view> plain = TextOfFile(text);
  return !plain.ok() || Trim(*plain).find_first_of("[{-0123456789") == 0;
}

absl::StatusOr<Value> ParseJsonValue(std::string_view text) {
  OPSERVE_ASSIGN_OR_RETURN(const Json document, ParseDocument(text));
  if (!document.is_object()) return ToLiteral(document);
  const Json* const outputs = Member(document, "outputs");
  if (outputs == nullptr || !outputs->is_array()) return ReadTensorObject(document);
  if (outputs->size() == 1) return ReadTensorObject(outputs->front());
  return InvalidArgument("the result has ", outputs->size(),
                         " outputs; save the one you need with --out NAME=FILE.json");
}

}  // namespace opserve::cli
