#include "proto_registry/port_types.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "core/status.h"
#include "graph/tensor_type.h"

namespace opserve {
namespace {

using ge::TensorType;

constexpr auto kNamedSets = std::to_array<std::pair<std::string_view, TensorType (*)()>>({
    {"all", TensorType::ALL},
    {"basictype", TensorType::BasicType},
    {"complexdatatype", TensorType::ComplexDataType},
    {"floatingdatatype", TensorType::FloatingDataType},
    {"indexnumbertype", TensorType::IndexNumberType},
    {"integerdatatype", TensorType::IntegerDataType},
    {"numbertype", TensorType::NumberType},
    {"ordinarytype", TensorType::OrdinaryType},
    {"quantifiedtype", TensorType::QuantifiedType},
    {"realindexnumbertype", TensorType::IndexNumberType},
    {"realnumbertype", TensorType::RealNumberType},
    {"signeddatatype", TensorType::SignedDataType},
    {"unarydatatype", TensorType::UnaryDataType},
    {"unsigneddatatype", TensorType::UnsignedDataType},
});

// `word` is in lower case. `is_called` tells the set FLOAT() from the dtype float.
std::optional<TensorType> Meaning(std::string_view word, bool is_called) {
  if (word == "float" && is_called) return TensorType::FLOAT();
  for (const auto& [name, make_set] : kNamedSets) {
    if (word == name) return make_set();
  }
  const bool has_prefix = word.size() > 3 && word[0] == 'd' && word[2] == '_';  // DT_, DI_, DA_
  if (has_prefix) word.remove_prefix(3);
  if (word == "complext64") return ge::DT_COMPLEX64;
  if (word == "complext128") return ge::DT_COMPLEX128;
  if (const std::optional<DType> dtype = ParseDType(word)) return static_cast<ge::DataType>(*dtype);
  // A type that no tensor here can have, such as DT_STRING.
  if (has_prefix) return ge::DT_UNDEFINED;
  return std::nullopt;
}

}  // namespace

DTypeSet ParsePortTypes(std::string_view text) {
  constexpr std::string_view kWordLetters = "abcdefghijklmnopqrstuvwxyz0123456789_";
  const std::string lower = absl::AsciiStrToLower(AbslView(text));
  std::optional<TensorType> named;
  for (size_t begin = lower.find_first_of(kWordLetters); begin != std::string::npos;) {
    const size_t end = std::min(lower.find_first_not_of(kWordLetters, begin), lower.size());
    const std::string_view word = std::string_view(lower).substr(begin, end - begin);
    if (const std::optional<TensorType> meaning = Meaning(word, lower[end] == '(')) {
      named = TensorType{named.value_or(*meaning), *meaning};
    }
    begin = lower.find_first_of(kWordLetters, end);
  }
  DTypeSet dtypes;
  for (const DType dtype : DTypeSet::All().ToVector()) {
    if (!named || named->Contains(static_cast<ge::DataType>(dtype))) dtypes.Insert(dtype);
  }
  return dtypes;
}

}  // namespace opserve
