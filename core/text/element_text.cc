#include "core/text/element_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

#include "absl/strings/ascii.h"
#include "core/status.h"
#include "core/text/notation.h"
#include "core/text/text.h"

namespace opserve {
namespace {

template <typename Number>
std::optional<Number> FromChars(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

template <typename... Arguments>
std::string ToChars(Arguments... arguments) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), arguments...).ptr};
}

bool IsInteger(std::string_view text) {
  if (text.starts_with('+') || text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

absl::StatusOr<Element> ParseInteger(std::string_view text) {
  if (const auto number = FromChars<int64_t>(text)) return Element(*number);
  if (const auto number = FromChars<uint64_t>(text)) return Element(*number);
  return InvalidArgument(Quote(text), " does not fit a 64-bit integer; add .0 to make it a float");
}

// Reads "2j", "1+2j" or, as Python prints it, "(1+2j)". REQUIRES: `text` is in lower case.
std::optional<std::complex<double>> ParseComplex(std::string_view text) {
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  if (!text.ends_with('j')) return std::nullopt;
  text.remove_suffix(1);
  for (size_t sign = 1; sign < text.size(); ++sign) {
    if ((text[sign] != '+' && text[sign] != '-') || text[sign - 1] == 'e') continue;
    const auto real = FromChars<double>(Trim(text.substr(0, sign)));
    const auto imaginary = FromChars<double>(Trim(text.substr(sign + 1)));
    if (!real || !imaginary) return std::nullopt;
    return std::complex(*real, text[sign] == '-' ? -*imaginary : *imaginary);
  }
  if (const auto imaginary = FromChars<double>(text)) return std::complex(0.0, *imaginary);
  return std::nullopt;
}

bool RoundsTo(double decimal, DType dtype, double value) {
  std::array<std::byte, sizeof(double)> stored{};
  return StoreElement(decimal, dtype, stored.data()).ok() &&
         std::get<double>(LoadElement(dtype, stored.data())) == value;
}

// The decimal with the fewest digits that `dtype` rounds to the finite `value`.
double Shorten(double value, DType dtype) {
  if (dtype == DType::kDouble || dtype == DType::kComplex128) return value;
  if (dtype == DType::kFloat || dtype == DType::kComplex64) {
    const double decimal =
        *FromChars<double>(ToChars(static_cast<float>(value), std::chars_format::scientific));
    // Readers round twice, to double and then to float, which spoils 7.038531e-26.
    return static_cast<float>(decimal) == value ? decimal : value;
  }
  for (int decimals = 0; decimals < std::numeric_limits<float>::max_digits10; ++decimals) {
    const double decimal =
        *FromChars<double>(ToChars(value, std::chars_format::scientific, decimals));
    if (RoundsTo(decimal, dtype, value)) return decimal;
  }
  return value;
}

struct ElementPrinter {
  DType dtype;

  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(int64_t value) const { return Cat(value); }
  std::string operator()(uint64_t value) const { return Cat(value); }

  std::string operator()(double value) const {
    if (std::isnan(value)) return "nan";
    if (std::isinf(value)) return value < 0 ? "-inf" : "inf";
    const double decimal = Shorten(value, dtype);
    if (decimal != 0 && (std::fabs(decimal) < 1e-4 || std::fabs(decimal) >= 1e16)) {
      return ToChars(decimal, std::chars_format::scientific);
    }
    return ToChars(decimal, std::chars_format::fixed) +
           (decimal == std::trunc(decimal) ? ".0" : "");
  }

  std::string operator()(std::complex<double> value) const {
    const std::string imaginary = (*this)(value.imag());
    return Cat((*this)(value.real()), imaginary.starts_with('-') ? "" : "+", imaginary, "j");
  }
};

}  // namespace

absl::StatusOr<Element> ParseElement(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(AbslView(Trim(text)));
  if (lower == "true" || lower == "false") return Element(lower == "true");
  if (IsInteger(lower)) return ParseInteger(lower);
  if (const auto real = FromChars<double>(lower)) return Element(*real);
  if (const auto complex = ParseComplex(lower)) return Element(*complex);
  return InvalidArgument(Quote(Trim(text)), " is not a number",
                         FromChars<long double>(lower) ? " that float64 can hold" : "");
}

Element ElementAt(const Tensor& tensor, size_t position) {
  return LoadElement(tensor.dtype, tensor.data.data() + (position * SizeOf(tensor.dtype)));
}

std::string ElementToString(const Element& element, DType dtype) {
  return std::visit(ElementPrinter{dtype}, element);
}

}  // namespace opserve
