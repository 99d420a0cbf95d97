// Operator's attributes: conversions between the API's types and those that a call stores.
#include <type_traits>
#include <utility>

#include "graph/operator.h"
#include "proto_registry/ge/state.h"

namespace ge {
namespace {

// Store gives the type that a call keeps for each of the API's; Load is its inverse, and may fail.
int64_t Store(int64_t value) { return value; }
int64_t Store(int32_t value) { return value; }
int64_t Store(uint32_t value) { return value; }
float Store(float value) { return value; }
bool Store(bool value) { return value; }
std::string Store(const std::string& value) { return value; }
std::string Store(const AscendString& value) { return value.GetString(); }
opserve::DType Store(DataType value) { return static_cast<opserve::DType>(value); }
opserve::Tensor Store(const Tensor& value) { return FromGeTensor(value); }

template <typename T>
auto Store(const std::vector<T>& values) {
  std::vector<decltype(Store(std::declval<T>()))> stored;
  stored.reserve(values.size());
  for (const T& value : values) stored.push_back(Store(value));
  return stored;
}

template <typename T, typename Stored>
std::optional<T> Load(const Stored& stored) {
  if constexpr (std::is_same_v<T, Stored>) {
    return stored;
  } else if constexpr (std::is_integral_v<T>) {
    return std::in_range<T>(stored) ? std::optional(static_cast<T>(stored)) : std::nullopt;
  } else if constexpr (std::is_same_v<T, DataType>) {
    return static_cast<DataType>(stored);
  } else if constexpr (std::is_same_v<T, AscendString>) {
    return AscendString(stored.c_str());
  } else if constexpr (std::is_same_v<T, Tensor>) {
    // A copy, since a default is shared by all calls.
    return Tensor(ToDesc(stored), stored.data.template As<uint8_t>().data(), stored.data.size());
  } else {
    T values;
    for (const auto& element : stored) {
      const auto value = Load<typename T::value_type>(element);
      if (!value) return std::nullopt;
      values.push_back(*value);
    }
    return values;
  }
}

template <typename T>
graphStatus Get(const opserve::BoundCall& call, const std::string& name, T& value) {
  const auto* stored = std::get_if<decltype(Store(value))>(call.FindAttr(name));
  std::optional<T> loaded = stored == nullptr ? std::nullopt : Load<T>(*stored);
  if (!loaded) return GRAPH_FAILED;
  value = *std::move(loaded);
  return GRAPH_SUCCESS;
}

// Prototypes often declare a dtype as an Int.
graphStatus Get(const opserve::BoundCall& call, const std::string& name, DataType& value) {
  int32_t number = 0;
  if (Get(call, name, number) != GRAPH_SUCCESS) return Get<DataType>(call, name, value);
  if (number < 0 || number >= DT_MAX) return GRAPH_FAILED;
  value = static_cast<DataType>(number);
  return GRAPH_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define OPSERVE_ATTR_ACCESSORS(Value, Parameter)                               \
  graphStatus Operator::GetAttr(const std::string& name, Value& value) const { \
    return Get(impl_->call, name, value);                                      \
  }                                                                            \
  Operator& Operator::SetAttr(const std::string& name, Parameter value) {      \
    impl_->call.attrs.insert_or_assign(name, Store(value));                    \
    return *this;                                                              \
  }
// NOLINTEND(bugprone-macro-parentheses)

OPSERVE_ATTR_ACCESSORS(int64_t, int64_t)
OPSERVE_ATTR_ACCESSORS(int32_t, int32_t)
OPSERVE_ATTR_ACCESSORS(uint32_t, uint32_t)
OPSERVE_ATTR_ACCESSORS(float, float)
OPSERVE_ATTR_ACCESSORS(bool, bool)
OPSERVE_ATTR_ACCESSORS(std::string, const std::string&)
OPSERVE_ATTR_ACCESSORS(AscendString, const AscendString&)
OPSERVE_ATTR_ACCESSORS(DataType, DataType)
OPSERVE_ATTR_ACCESSORS(Tensor, const Tensor&)
OPSERVE_ATTR_ACCESSORS(std::vector<int64_t>, const std::vector<int64_t>&)
OPSERVE_ATTR_ACCESSORS(std::vector<int32_t>, const std::vector<int32_t>&)
OPSERVE_ATTR_ACCESSORS(std::vector<uint32_t>, const std::vector<uint32_t>&)
OPSERVE_ATTR_ACCESSORS(std::vector<float>, const std::vector<float>&)
OPSERVE_ATTR_ACCESSORS(std::vector<bool>, const std::vector<bool>&)
OPSERVE_ATTR_ACCESSORS(std::vector<std::string>, const std::vector<std::string>&)
OPSERVE_ATTR_ACCESSORS(std::vector<AscendString>, const std::vector<AscendString>&)
OPSERVE_ATTR_ACCESSORS(std::vector<DataType>, const std::vector<DataType>&)
OPSERVE_ATTR_ACCESSORS(std::vector<Tensor>, const std::vector<Tensor>&)
OPSERVE_ATTR_ACCESSORS(std::vector<std::vector<int64_t>>, const std::vector<std::vector<int64_t>>&)

graphStatus Operator::GetAttr(const std::string& name, OpBytes& value) const {
  std::string text;
  if (GetAttr(name, text) != GRAPH_SUCCESS) return GRAPH_FAILED;
  value.assign(text.begin(), text.end());
  return GRAPH_SUCCESS;
}

Operator& Operator::SetAttr(const std::string& name, const OpBytes& value) {
  return SetAttr(name, std::string(value.begin(), value.end()));
}

Operator& Operator::SetAttr(const std::string& name, const char* value) {
  return SetAttr(name, AscendString(value));
}

Operator& Operator::SetAttr(const std::string& name, std::initializer_list<int64_t> value) {
  return SetAttr(name, std::vector(value));
}

}  // namespace ge
