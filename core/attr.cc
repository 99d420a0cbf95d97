#include "core/attr.h"

#include <array>

#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

constexpr std::array<std::string_view, std::variant_size_v<Attr>> kTypeNames = {
    "Int",       "Float",    "Bool",       "String",   "Type",       "Tensor",     "ListInt",
    "ListFloat", "ListBool", "ListString", "ListType", "ListTensor", "ListListInt"};

struct Printer {
  std::string operator()(int64_t value) const { return Cat(value); }
  std::string operator()(float value) const { return Cat(value); }
  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(const std::string& value) const { return Quote(value); }
  std::string operator()(DType value) const { return DTypeName(value); }
  std::string operator()(const Tensor& value) const { return TypeAndShape(value); }

  template <typename T>
  std::string operator()(const std::vector<T>& values) const {
    constexpr size_t kMostShown = 16;
    std::string text = "[";
    for (size_t i = 0; i < values.size(); ++i) {
      if (i > 0) text += ", ";
      if (i == kMostShown) return text + "...]";
      text += (*this)(values[i]);
    }
    return text + "]";
  }
};

struct Sizer {
  size_t operator()(const std::string& value) const { return sizeof(size_t) + value.size(); }
  size_t operator()(const Tensor& value) const { return sizeof(value) + value.data.size(); }

  template <typename T>
  size_t operator()(const T& value) const {
    return sizeof(value);
  }

  template <typename T>
  size_t operator()(const std::vector<T>& values) const {
    size_t bytes = sizeof(size_t);
    for (const T& value : values) bytes += (*this)(value);
    return bytes;
  }
};

}  // namespace

std::string_view AttrTypeName(AttrType type) { return kTypeNames.at(static_cast<size_t>(type)); }

std::string AttrToString(const Attr& attr) { return std::visit(Printer{}, attr); }

size_t AttrBytes(const Attr& attr) { return std::visit(Sizer{}, attr); }

}  // namespace opserve
