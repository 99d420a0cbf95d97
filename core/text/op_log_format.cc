#include "core/text/op_log_format.h"

#include <array>
#include <cstdio>
#include <cstring>

#include "absl/strings/numbers.h"
#include "core/status.h"

namespace opserve {
namespace {

using Kind = OpLogArgument::Kind;

// `prefix` holds the percent sign, flags, width and precision.
template <typename T>
std::string Printf(std::string_view prefix, std::string_view conversion, T value) {
  // A width of many digits would make snprintf pad for gigabytes.
  constexpr size_t kLongestPrefix = 6;
  if (prefix.size() > kLongestPrefix) prefix = "%";
  std::array<char, 128> text{};
  std::snprintf(text.data(), text.size(), Cat(prefix, conversion).c_str(), value);
  return text.data();
}

bool IsOneOf(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

// With a precision, the text need not have a terminator.
std::string FormatText(std::string_view prefix, const char* text) {
  if (text == nullptr) return "(null)";
  const size_t dot = prefix.find('.');
  if (dot == std::string_view::npos) return text;
  size_t precision = 0;
  return absl::SimpleAtoi(AbslView(prefix.substr(dot + 1)), &precision)
             ? std::string(text, strnlen(text, precision))
             : "";
}

// Writes into `prefix` the widths that its stars take from the arguments.
std::string ResolveStars(std::string_view prefix, std::span<const OpLogArgument>& arguments) {
  std::string resolved;
  for (const char letter : prefix) {
    if (letter != '*') {
      resolved += letter;
    } else if (arguments.size() > 1) {
      resolved += Cat(static_cast<uint32_t>(arguments.front().integer));
      arguments = arguments.subspan(1);
    }
  }
  return resolved;
}

std::string FormatArgument(std::string_view prefix, char wanted, const OpLogArgument& argument) {
  const std::string_view letter(&wanted, 1);
  const auto bits = static_cast<unsigned long long>(argument.integer);
  switch (argument.kind) {
    case Kind::kText:
      // Under %p or %d it may well be a byte buffer, with no terminator.
      if (wanted != 's') return Printf("%", "p", static_cast<const void*>(argument.text));
      return FormatText(prefix, argument.text);
    case Kind::kFloat:
      return Printf(prefix, IsOneOf(wanted, "aAeEfFgG") ? letter : "g", argument.real);
    case Kind::kSigned:
    case Kind::kUnsigned:
      if (wanted == 'c') return {static_cast<char>(bits)};
      if (wanted == 'p') return Printf("%#", "llx", bits);
      if (IsOneOf(wanted, "oxX")) return Printf(prefix, Cat("ll", letter), bits);
      if (argument.kind == Kind::kUnsigned) return Printf(prefix, "llu", bits);
      return Printf(prefix, "lld", static_cast<long long>(bits));
    default:
      return "?";
  }
}

}  // namespace

std::string FormatOpLog(std::string_view format, std::span<const OpLogArgument> arguments) {
  std::string text;
  while (true) {
    const size_t percent = format.find('%');
    text += format.substr(0, percent);
    if (percent == std::string_view::npos) return text;
    format.remove_prefix(percent);

    const size_t prefix_end = format.find_first_not_of("-+ #.*0123456789", 1);
    const size_t letter = format.find_first_not_of("hlLqjzt", prefix_end);
    if (letter == std::string_view::npos) return text.append(format);
    if (letter == 1 && format[letter] == '%') {
      text += '%';
    } else if (arguments.empty() || !IsOneOf(format[letter], "aAcdeEfFgGiopsuxX")) {
      text += format.substr(0, letter + 1);
    } else {
      const std::string prefix = ResolveStars(format.substr(0, prefix_end), arguments);
      text += FormatArgument(prefix, format[letter], arguments.front());
      arguments = arguments.subspan(1);
    }
    format.remove_prefix(letter + 1);
  }
}

}  // namespace opserve
