#include "sdk/check/comparison.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "client/cli/files.h"
#include "core/status.h"
#include "core/text/element_text.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

std::string Cite(const Tensor& output) { return Cat("output \"", output.name, "\""); }

std::string ShapeDifference(const Tensor& output, const Tensor& reference) {
  return Cat(Cite(output), " is ", TypeAndShape(output), ", not ", TypeAndShape(reference));
}

std::string ElementDifference(const Tensor& output, size_t position, const Element& other,
                              DType its_dtype) {
  return Cat("element ", position, " of ", Cite(output), " is ",
             ElementToString(ElementAt(output, position), output.dtype), ", not ",
             ElementToString(other, its_dtype));
}

size_t CountOf(const Tensor& tensor) { return tensor.data.size() / SizeOf(tensor.dtype); }

std::complex<double> Widen(const Element& element) {
  const auto widen = []<typename T>(T value) -> std::complex<double> {
    if constexpr (std::is_arithmetic_v<T>)
      return static_cast<double>(value);
    else
      return value;
  };
  return std::visit(widen, element);
}

bool IsNan(std::complex<double> z) { return std::isnan(z.real()) || std::isnan(z.imag()); }

// A few units in the last place, and for the wider types room for a different order of sums.
double DefaultTolerance(DType dtype) {
  if (dtype == DType::kBfloat16) return 2e-2;
  if (dtype == DType::kFloat16) return 2e-3;
  if (dtype == DType::kFloat || dtype == DType::kComplex64) return 1e-5;
  return dtype == DType::kDouble || dtype == DType::kComplex128 ? 1e-12 : 0;
}

bool IsClose(const Element& actual, const Element& expected, double rtol, double atol) {
  if (actual == expected) return true;
  if (rtol == 0 && atol == 0 && actual.index() < 3) return false;  // Integers, exactly.
  const std::complex<double> a = Widen(actual);
  const std::complex<double> e = Widen(expected);
  if (IsNan(a) || IsNan(e)) return IsNan(a) && IsNan(e);
  return std::isfinite(std::abs(e)) && std::abs(a - e) <= atol + (rtol * std::abs(e));
}

// As a tensor of that dtype would hold it; nothing if none can.
std::optional<Element> RoundedTo(DType dtype, const Element& value) {
  std::array<std::byte, sizeof(std::complex<double>)> bytes = {};
  if (StoreElement(value, dtype, bytes.data(), Underflow::kToZero).ok()) {
    return LoadElement(dtype, bytes.data());
  }
  const std::complex<double> wide = Widen(value);
  if (KindOf(dtype) != DTypeKind::kFloat || wide.imag() != 0) return std::nullopt;
  return std::copysign(HUGE_VAL, wide.real());
}

std::optional<std::string> FindWrongValue(const Case& tried, const Tensor& output,
                                          const Value& value) {
  const Dims shape = std::visit([](const auto& held) { return held.shape; }, value);
  if (shape != output.shape) return ShapeDifference(output, {"", output.dtype, shape});
  const double rtol = tried.rtol.value_or(DefaultTolerance(output.dtype));
  const double atol = tried.atol.value_or(DefaultTolerance(output.dtype) / 10);
  const auto* const literal = std::get_if<Literal>(&value);
  for (size_t i = 0; i < CountOf(output); ++i) {
    const Element given = literal ? literal->elements[i] : ElementAt(std::get<Tensor>(value), i);
    const std::optional<Element> expected = RoundedTo(output.dtype, given);
    if (!expected) return ElementDifference(output, i, given, DType::kDouble);
    if (IsClose(ElementAt(output, i), *expected, rtol, atol)) continue;
    return ElementDifference(output, i, *expected, output.dtype);
  }
  return std::nullopt;
}

// Terms may cancel, so the rounding of a sum is measured by the largest result.
double RoundingOfSums(const Tensor& output) {
  double largest = 0;
  for (size_t i = 0; i < CountOf(output); ++i) {
    const double size = std::abs(Widen(ElementAt(output, i)));
    if (std::isfinite(size)) largest = std::max(largest, size);
  }
  return 100 * DefaultTolerance(output.dtype) * std::max(largest, 1.0);
}

}  // namespace

std::optional<std::string> FindDifference(const std::vector<Tensor>& outputs,
                                          const std::vector<Tensor>& reference, Likeness likeness) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i];
    const Tensor& other = reference[i];
    if (output.dtype != other.dtype || output.shape != other.shape) {
      return ShapeDifference(output, other);
    }
    if (AsText(output.data) == AsText(other.data)) continue;
    const double slack = likeness == Likeness::kSameBits ? 0 : RoundingOfSums(other);
    const size_t size = SizeOf(output.dtype);
    for (size_t at = 0; at < CountOf(output); ++at) {
      if (AsText(output.data).substr(at * size, size) ==
          AsText(other.data).substr(at * size, size)) {
        continue;
      }
      const Element a = ElementAt(output, at);
      const Element b = ElementAt(other, at);
      const bool is_alike =
          slack > 0 ? IsClose(a, b, 0, slack) : IsNan(Widen(a)) && IsNan(Widen(b));
      if (!is_alike) return ElementDifference(output, at, b, other.dtype);
    }
  }
  return std::nullopt;
}

std::vector<Finding> FindIgnoredDTypes(const std::vector<Tensor>& outputs,
                                       const std::vector<Tensor>& others) {
  const auto is_inexact = [](const Tensor& tensor) { return DefaultTolerance(tensor.dtype) > 0; };
  std::vector<Finding> findings;
  for (size_t i = 0; i < std::min(outputs.size(), others.size()); ++i) {
    const Tensor& output = outputs[i];
    const std::string_view bytes = AsText(output.data);
    if (output.dtype == others[i].dtype || !(is_inexact(output) || is_inexact(others[i])) ||
        bytes != AsText(others[i].data) || bytes.find_first_not_of('\0') == std::string::npos) {
      continue;
    }
    findings.push_back(
        {kind::kIgnoredDType, output.name,
         Cat(Cite(output), " is ", DTypeName(output.dtype),
             ", but holds the same bytes as when it is ", DTypeName(others[i].dtype))});
  }
  return findings;
}

std::vector<Finding> FindUnwritten(const std::vector<Tensor>& first, std::byte first_fill,
                                   const std::vector<Tensor>& second, std::byte second_fill,
                                   bool repeatable) {
  std::vector<Finding> findings;
  for (size_t i = 0; i < first.size(); ++i) {
    const size_t size = SizeOf(first[i].dtype);
    const auto is_all = [size](const Tensor& output, size_t position, std::byte fill) {
      const std::span element = output.data.As<std::byte>().subspan(position * size, size);
      return std::ranges::all_of(element, [fill](std::byte byte) { return byte == fill; });
    };
    const size_t total = std::min(first[i].data.size(), second[i].data.size()) / size;
    const size_t least_stretch = repeatable ? 1 : (size + 3) / size;
    size_t count = 0;
    std::optional<size_t> start;
    for (size_t at = 0, stretch = 0; at < total; ++at) {
      const bool is_unwritten =
          is_all(first[i], at, first_fill) && is_all(second[i], at, second_fill);
      stretch = is_unwritten ? stretch + 1 : 0;
      count += is_unwritten ? 1 : 0;
      if (stretch == least_stretch && !start) start = at + 1 - stretch;
    }
    if (!start) continue;
    findings.push_back(
        {kind::kUnwritten, first[i].name,
         Cat("the kernel never writes ", count, " of the ", total, " elements of ", Cite(first[i]),
             " ", TypeAndShape(first[i]), ", first element ", *start)});
  }
  return findings;
}

std::vector<Finding> FindWrongResults(const Case& tried, const std::vector<Tensor>& outputs) {
  std::vector<Finding> findings;
  for (const auto& [name, value] : tried.expected) {
    const auto output = std::ranges::find(outputs, name, &Tensor::name);
    const std::optional<std::string> problem = FindWrongValue(tried, *output, value);
    if (problem) findings.push_back({kind::kWrongResult, Cat(tried.name, "\n", name), *problem});
  }
  return findings;
}

}  // namespace opserve::cli
