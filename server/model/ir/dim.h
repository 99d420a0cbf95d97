#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>

#include "absl/container/inlined_vector.h"

namespace opserve::ir {

// A number times named dims, such as 384 x batch x length. Dims that compare equal are equal in
// every call; others may be.
class Dim {
 public:
  explicit Dim(int64_t number = 0) : factor_(number) {}

  std::optional<int64_t> number() const {
    return names_.empty() ? std::optional(factor_) : std::nullopt;
  }
  bool IsNeverNegative() const { return factor_ >= 0; }

  // Nothing if that is too large.
  std::optional<Dim> Times(const Dim& other) const;
  // Nothing unless `divisor` is plainly a factor.
  std::optional<Dim> Over(const Dim& divisor) const;

  friend bool operator==(const Dim&, const Dim&) = default;
  friend bool operator<(const Dim& a, const Dim& b) {
    return a.factor_ != b.factor_ ? a.factor_ < b.factor_ : a.names_ < b.names_;
  }

 private:
  friend class DimNames;

  int64_t factor_;
  absl::InlinedVector<int32_t, 4> names_;  // Sorted.
};

// Gives out named dims. Each axis of each input has its own, whatever a file calls it, so nothing
// rests on inputs agreeing.
class DimNames {
 public:
  enum class Operation { kSum, kBroadcast };

  Dim New();

  // The same dim for the same operands, in either order.
  Dim Of(Operation operation, const Dim& a, const Dim& b);

 private:
  int32_t count_ = 0;
  std::map<std::tuple<Operation, Dim, Dim>, Dim> results_;
};

}  // namespace opserve::ir
