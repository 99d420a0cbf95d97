// Logging for shape functions and kernels. Errors also reach the client whose call failed.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>

#include "opserve/export.h"

namespace opserve {

enum class OpLogLevel : int { kDebug = 0, kInfo = 1, kWarning = 2, kError = 3 };

// A printf argument that knows its own type, since real kernels' formats often do not match their
// arguments. Its layout is part of the plugin ABI.
struct OpLogArgument {
  enum class Kind : int { kOther = 0, kSigned = 1, kUnsigned = 2, kFloat = 3, kText = 4 };

  Kind kind;
  uint64_t integer;
  double real;
  const char* text;
};

OPSERVE_API bool IsOpLogEnabled(OpLogLevel level);
OPSERVE_API void WriteOpLog(OpLogLevel level, const char* format,
                            std::initializer_list<OpLogArgument> arguments);

namespace op_log_internal {

using Kind = OpLogArgument::Kind;

// Orders the overloads below: the highest rank that accepts a type wins.
template <int N>
struct Rank : Rank<N - 1> {};
template <>
struct Rank<0> {};

inline OpLogArgument Capture(const char* text, Rank<4> /*rank*/) {
  return {Kind::kText, 0, 0, text};
}

inline OpLogArgument Capture(char* text, Rank<4> /*rank*/) { return {Kind::kText, 0, 0, text}; }

template <typename T>
auto Capture(const T& text, Rank<3> /*rank*/) -> decltype(text.c_str(), OpLogArgument()) {
  return {Kind::kText, 0, 0, text.c_str()};
}

template <typename T>
OpLogArgument Capture(T* pointer, Rank<3> /*rank*/) {
  return {Kind::kUnsigned, reinterpret_cast<uintptr_t>(pointer), 0, nullptr};
}

template <typename T, typename = typename std::enable_if<std::is_integral<T>::value ||
                                                         std::is_enum<T>::value>::type>
OpLogArgument Capture(T number, Rank<2> /*rank*/) {
  return {std::is_unsigned<T>::value ? Kind::kUnsigned : Kind::kSigned,
          static_cast<uint64_t>(number), 0, nullptr};
}

template <typename T>
auto Capture(const T& number, Rank<1> /*rank*/)
    -> decltype(static_cast<double>(number), OpLogArgument()) {
  return {Kind::kFloat, 0, static_cast<double>(number), nullptr};
}

template <typename T>
OpLogArgument Capture(const T& /*value*/, Rank<0> /*rank*/) {
  return {Kind::kOther, 0, 0, nullptr};
}

}  // namespace op_log_internal

// Logs in printf's style. Each argument prints as what it is, whatever its conversion says; a
// std::string works for %s, and a conversion with no argument is left as written.
template <typename... Arguments>
void OpLog(OpLogLevel level, const char* format, const Arguments&... arguments) {
  if (!IsOpLogEnabled(level)) return;
  WriteOpLog(level, format, {op_log_internal::Capture(arguments, op_log_internal::Rank<4>())...});
}

}  // namespace opserve
