#include "core/text/attr_text.h"

#include <string>
#include <utility>
#include <vector>

#include "core/status.h"
#include "core/text/element_text.h"
#include "core/text/notation.h"
#include "core/text/text.h"

namespace opserve {
namespace {

template <typename Number, DType kDType>
absl::StatusOr<Number> ParseNumber(std::string_view text) {
  OPSERVE_ASSIGN_OR_RETURN(const Element element, ParseElement(text));
  Number number{};
  OPSERVE_RETURN_IF_ERROR(StoreElement(element, kDType, reinterpret_cast<std::byte*>(&number)));
  return number;
}

constexpr auto kParseInt = ParseNumber<int64_t, DType::kInt64>;
constexpr auto kParseFloat = ParseNumber<float, DType::kFloat>;

absl::StatusOr<bool> ParseBool(std::string_view text) {
  absl::StatusOr<bool> value = ParseNumber<bool, DType::kBool>(text);
  if (value.ok()) return value;
  return InvalidArgument(Quote(text), " is neither true nor false");
}

// In a list, a string may stand in quotes, as `describe` prints it.
absl::StatusOr<std::string> ParseStringItem(std::string_view text) {
  const bool is_quoted =
      text.size() >= 2 && text.find_first_of("\"'") == 0 && text.back() == text.front();
  return std::string(is_quoted ? text.substr(1, text.size() - 2) : text);
}

template <typename Item>
absl::StatusOr<std::vector<Item>> ParseList(std::string_view text,
                                            absl::StatusOr<Item> (*parse_item)(std::string_view)) {
  std::vector<Item> items;
  for (const std::string_view item_text : SplitList(text)) {
    OPSERVE_ASSIGN_OR_RETURN(Item item, parse_item(item_text));
    items.push_back(std::move(item));
  }
  return items;
}

absl::StatusOr<std::vector<int64_t>> ParseInnerList(std::string_view text) {
  if (text.starts_with('[')) return ParseList(text, kParseInt);
  return InvalidArgument(Quote(text), " is not a list; write lists of lists as [[1,2],[3]]");
}

}  // namespace

absl::StatusOr<Attr> ParseAttr(std::string_view text, AttrType type, TensorParser parse_tensor) {
  switch (type) {
    case AttrType::kInt:
      return kParseInt(text);
    case AttrType::kFloat:
      return kParseFloat(text);
    case AttrType::kBool:
      return ParseBool(text);
    case AttrType::kString:
      return Attr(std::string(text));
    case AttrType::kType:
      return ParseDTypeName(text);
    case AttrType::kTensor:
      return parse_tensor(text);
    case AttrType::kListInt:
      return ParseList(text, kParseInt);
    case AttrType::kListFloat:
      return ParseList(text, kParseFloat);
    case AttrType::kListBool:
      return ParseList(text, ParseBool);
    case AttrType::kListString:
      return ParseList(text, ParseStringItem);
    case AttrType::kListType:
      return ParseList(text, ParseDTypeName);
    case AttrType::kListTensor:
      return ParseList(text, parse_tensor);
    case AttrType::kListListInt:
      return ParseList(text, ParseInnerList);
  }
  return InvalidArgument("this client does not know the attribute's type");
}

}  // namespace opserve
