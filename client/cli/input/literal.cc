#include "client/cli/input/literal.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "core/limits.h"
#include "core/status.h"
#include "core/text/element_text.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

class LiteralParser {
 public:
  explicit LiteralParser(std::string_view text) : rest_(Trim(text)) {}

  absl::StatusOr<Literal> Parse() && {
    OPSERVE_RETURN_IF_ERROR(ParseItem());
    if (!rest_.empty()) {
      return InvalidArgument(Quote(rest_), " follows the value; a list is written [1,2,3]");
    }
    return std::move(builder_).Finish();
  }

 private:
  absl::Status ParseItem() { return Take('[') ? ParseRestOfList() : ParseNumber(); }

  absl::Status ParseRestOfList() {
    OPSERVE_RETURN_IF_ERROR(builder_.BeginList());
    while (!Take(']')) {
      if (rest_.empty()) {
        return InvalidArgument("a [ is never closed; put a list that has spaces in quotes");
      }
      OPSERVE_RETURN_IF_ERROR(ParseItem());
      if (!Take(',') && !rest_.empty() && !rest_.starts_with(']')) {
        return InvalidArgument("a comma is missing before ", Quote(rest_));
      }
    }
    return builder_.EndList();
  }

  absl::Status ParseNumber() {
    const std::string_view token = rest_.substr(0, rest_.find_first_of(",[]"));
    rest_.remove_prefix(token.size());
    if (token.empty()) return builder_.AtNextItem(InvalidArgument("a value is missing"));
    const absl::StatusOr<Element> element = ParseElement(token);
    return element.ok() ? builder_.Add(*element) : builder_.AtNextItem(element.status());
  }

  bool Take(char symbol) {
    if (!rest_.starts_with(symbol)) return false;
    rest_ = Trim(rest_.substr(1));
    return true;
  }

  std::string_view rest_;  // Never starts with a space.
  LiteralBuilder builder_;
};

double Magnitude(const Element& element) {
  return std::visit(
      [](auto number) {
        const std::complex<double> wide(static_cast<double>(std::real(number)),
                                        static_cast<double>(std::imag(number)));
        return std::max(std::abs(wide.real()), std::abs(wide.imag()));
      },
      element);
}

// Elements below `negligible` may become zero.
absl::StatusOr<Tensor> MakeTensor(DType dtype, const Dims& shape,
                                  absl::FunctionRef<Element(size_t)> element_at,
                                  double negligible = 0) {
  OPSERVE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(dtype, shape));
  OPSERVE_ASSIGN_OR_RETURN(Buffer data, HeapAllocator().Allocate(bytes));
  const size_t element_size = SizeOf(dtype);
  for (size_t i = 0; i < bytes / element_size; ++i) {
    const Element element = element_at(i);
    const Underflow underflow =
        Magnitude(element) < negligible ? Underflow::kToZero : Underflow::kRefuse;
    OPSERVE_RETURN_IF_ERROR(
        StoreElement(element, dtype, data.data() + (i * element_size), underflow));
  }
  return Tensor{.dtype = dtype, .shape = shape, .data = std::move(data)};
}

absl::StatusOr<Tensor> WithDType(const Literal& literal, DType dtype) {
  return MakeTensor(dtype, literal.shape, [&](size_t i) { return literal.elements[i]; });
}

absl::StatusOr<Tensor> WithDType(const Tensor& tensor, DType dtype) {
  if (tensor.dtype == dtype) return tensor;
  const auto element_at = [&](size_t i) { return ElementAt(tensor, i); };
  // Real data has stray values near zero. Losing one is no worse than rounding the largest.
  constexpr double kFloat16Rounding = 0x1p-11;
  double largest = 0;
  for (size_t i = 0; i < tensor.data.size() / SizeOf(tensor.dtype); ++i) {
    const double magnitude = Magnitude(element_at(i));
    if (std::isfinite(magnitude)) largest = std::max(largest, magnitude);
  }
  OPSERVE_ASSIGN_OR_RETURN(Tensor converted,
                           MakeTensor(dtype, tensor.shape, element_at, largest * kFloat16Rounding));
  converted.format = tensor.format;
  return converted;
}

}  // namespace

absl::StatusOr<Literal> ParseLiteral(std::string_view text) { return LiteralParser(text).Parse(); }

absl::Status CheckReshape(const Dims& from, const Dims& to) {
  const std::optional<int64_t> count = ElementCount(from);
  if (from == to || (count == ElementCount(to) && (from.size() <= 1 || count == 0))) {
    return absl::OkStatus();
  }
  return InvalidArgument("the values have shape ", ShapeToString(from), ", not ",
                         ShapeToString(to));
}

absl::StatusOr<Tensor> Convert(const Value& value, const TypeSpec& type) {
  const auto with_dtype = [&](const auto& held) { return WithDType(held, type.dtype); };
  OPSERVE_ASSIGN_OR_RETURN(Tensor tensor, std::visit(with_dtype, value));
  if (type.shape) {
    OPSERVE_RETURN_IF_ERROR(CheckReshape(tensor.shape, *type.shape));
    tensor.shape = *type.shape;
  }
  return tensor;
}

absl::Status LiteralBuilder::BeginList() {
  if (position_.size() == limits::kMaxRank) {
    return InvalidArgument("lists nest deeper than the rank limit of ", limits::kMaxRank);
  }
  if (position_.size() == literal_.shape.size()) {
    if (!literal_.elements.empty()) {
      return AtNextItem(InvalidArgument("the lists are ragged: a list stands among numbers"));
    }
    literal_.shape.push_back(kUnknownDim);
  }
  position_.push_back(0);
  return absl::OkStatus();
}

absl::Status LiteralBuilder::Add(const Element& element) {
  if (position_.size() != literal_.shape.size()) {
    return AtNextItem(InvalidArgument("the lists are ragged: a number stands among lists"));
  }
  literal_.elements.push_back(element);
  CountItem();
  return absl::OkStatus();
}

absl::Status LiteralBuilder::EndList() {
  const int64_t length = position_.back();
  position_.pop_back();
  int64_t& dim = literal_.shape[position_.size()];
  if (dim != kUnknownDim && dim != length) {
    return AtNextItem(InvalidArgument("the lists are ragged: this one has length ", length,
                                      ", those before it ", dim));
  }
  dim = length;
  CountItem();
  return absl::OkStatus();
}

absl::Status LiteralBuilder::AtNextItem(const absl::Status& status) const {
  return position_.empty() ? status : WithContext(Cat("at ", ShapeToString(position_)), status);
}

void LiteralBuilder::CountItem() {
  if (!position_.empty()) ++position_.back();
}

}  // namespace opserve::cli
