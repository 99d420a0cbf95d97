#include "server/model/ir/dim.h"

#include <algorithm>
#include <iterator>

namespace opserve::ir {

std::optional<Dim> Dim::Times(const Dim& other) const {
  constexpr size_t kMostNames = 8;
  Dim product;
  if (__builtin_mul_overflow(factor_, other.factor_, &product.factor_) ||
      names_.size() + other.names_.size() > kMostNames) {
    return std::nullopt;
  }
  if (product.factor_ != 0) {
    std::merge(names_.begin(), names_.end(), other.names_.begin(), other.names_.end(),
               std::back_inserter(product.names_));
  }
  return product;
}

std::optional<Dim> Dim::Over(const Dim& divisor) const {
  if (divisor.factor_ <= 0 || factor_ % divisor.factor_ != 0 ||
      !std::ranges::includes(names_, divisor.names_)) {
    return std::nullopt;
  }
  Dim quotient(factor_ / divisor.factor_);
  std::set_difference(names_.begin(), names_.end(), divisor.names_.begin(), divisor.names_.end(),
                      std::back_inserter(quotient.names_));
  return quotient;
}

Dim DimNames::New() {
  Dim dim(1);
  dim.names_ = {count_++};
  return dim;
}

Dim DimNames::Of(Operation operation, const Dim& a, const Dim& b) {
  const auto [entry, is_new] = results_.try_emplace({operation, std::min(a, b), std::max(a, b)});
  if (is_new) entry->second = New();
  return entry->second;
}

}  // namespace opserve::ir
