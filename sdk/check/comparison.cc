#include "sdk/check/comparison.h"

#include <algorithm>
#include <cmath>

#include "core/status.h"
#include "core/text/element_text.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

std::string Cite(const Tensor& output) { return Cat("output \"", output.name, "\""); }

std::string ShapeDifference(const Tensor& output, const Tensor& reference) {
  return Cat(Cite(output), " is ", TypeAndShape(output), ", not ", TypeAndShape(reference));
}

std::string ElementDifference(const Tensor& output, const Tensor& reference, size_t position) {
  return Cat("element ", position, " of ", Cite(output), " is ",
             ElementToString(ElementAt(output, position), output.dtype), ", not ",
             ElementToString(ElementAt(reference, position), reference.dtype));
}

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
  const auto widen = []<typename T>(T value) -> std::complex<double> {
    if constexpr (std::is_arithmetic_v<T>)
      return static_cast<double>(value);
    else
      return value;
  };
  const std::complex<double> a = std::visit(widen, actual);
  const std::complex<double> e = std::visit(widen, expected);
  const auto is_nan = [](std::complex<double> z) {
    return std::isnan(z.real()) || std::isnan(z.imag());
  };
  if (is_nan(a) || is_nan(e)) return is_nan(a) && is_nan(e);
  return std::isfinite(std::abs(e)) && std::abs(a - e) <= atol + (rtol * std::abs(e));
}

std::optional<std::string> FindWrongValue(const Case& tried, const Tensor& output,
                                          const Value& value) {
  const absl::StatusOr<Tensor> converted = Convert(value, {.dtype = output.dtype});
  if (!converted.ok()) {
    return Cat(Cite(output), " cannot hold what is expected: ", converted.status().message());
  }
  const Tensor& expected = *converted;
  if (expected.shape != output.shape) return ShapeDifference(output, expected);
  const double rtol = tried.rtol.value_or(DefaultTolerance(output.dtype));
  const double atol = tried.atol.value_or(DefaultTolerance(output.dtype) / 10);
  for (size_t i = 0; i < expected.data.size() / SizeOf(expected.dtype); ++i) {
    if (IsClose(ElementAt(output, i), ElementAt(expected, i), rtol, atol)) continue;
    return ElementDifference(output, expected, i);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> FindDifference(const std::vector<Tensor>& outputs,
                                          const std::vector<Tensor>& reference) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i];
    if (output.dtype != reference[i].dtype || output.shape != reference[i].shape) {
      return ShapeDifference(output, reference[i]);
    }
    const std::span bytes = output.data.As<std::byte>();
    const auto differs = std::ranges::mismatch(bytes, reference[i].data.As<std::byte>()).in1;
    if (differs == bytes.end()) continue;
    return ElementDifference(output, reference[i],
                             (differs - bytes.begin()) / SizeOf(output.dtype));
  }
  return std::nullopt;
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
    const std::optional<std::string> problem = output == outputs.end()
                                                   ? Cat("there is no output ", Quote(name))
                                                   : FindWrongValue(tried, *output, value);
    if (problem) findings.push_back({kind::kWrongResult, Cat(tried.name, "\n", name), *problem});
  }
  return findings;
}

}  // namespace opserve::cli
