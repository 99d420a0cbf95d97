// What the shape functions of the operators that move data share. Those that fail have logged why.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/limits.h"
#include "graph/operator_reg.h"
#include "proto_registry/ops/shape_rules.h"

// Refuses the call, with a printf-style reason, unless `condition` holds.
#define REFUSE_UNLESS(condition, ...) \
  do {                                \
    if (!(condition)) {               \
      OP_LOGE("", __VA_ARGS__);       \
      return ::ge::GRAPH_FAILED;      \
    }                                 \
  } while (false)

#define RETURN_IF_REFUSED(status)                                   \
  do {                                                              \
    if ((status) != ::ge::GRAPH_SUCCESS) return ::ge::GRAPH_FAILED; \
  } while (false)

namespace ge::layout {

using Dims = std::vector<Bounds>;
using Integers = std::vector<int64_t>;

inline constexpr auto kMaxRank = static_cast<int64_t>(opserve::limits::kMaxRank);

// Among sizes, stands for what the others leave.
inline constexpr int64_t kRest = -1;

constexpr Bounds Exactly(int64_t value) { return {value, value}; }

// These give nothing if the result cannot be a dim.
std::optional<Bounds> Plus(Bounds dim, Bounds more);
std::optional<Bounds> Minus(Bounds dim, int64_t less);       // REQUIRES: less >= 0.
std::optional<Bounds> Times(Bounds dim, int64_t factor);     // REQUIRES: factor >= 0.
std::optional<Bounds> Divided(Bounds dim, int64_t divisor);  // Evenly. REQUIRES: divisor > 0.

// Narrows `dim` to what `other` allows too. False if that is nothing.
bool Unify(Bounds& dim, Bounds other);

// An input, as far as it is known.
struct Input {
  Input(std::string tensor_name, const TensorDesc& desc);
  Input(const Operator& op, const std::string& port);
  Input(const Operator& op, const std::string& port, int index);  // Of a dynamic port.

  std::string Describe() const;  // "x is [2,?]"

  std::string name;
  DataType dtype;
  bool has_rank;
  Dims dims;  // Empty unless has_rank.
  int64_t rank;
};

graphStatus CheckSameDType(const Input& a, const Input& b);

// Fails unless the input may have exactly one element.
graphStatus CheckOneElement(const Operator& op, const std::string& port);

// Reads an input of one integer. `value` is left empty if it is not known.
graphStatus ReadInteger(const Operator& op, const std::string& port, std::optional<int64_t>& value);

// Reads an input of one integer that is to be a dim.
graphStatus ReadDim(const Operator& op, const std::string& port, Bounds& dim);

// An input that is a vector of integers; a scalar counts as a vector of one.
struct IntegerList {
  Bounds length;
  std::optional<Integers> values;
};

graphStatus ReadList(const Operator& op, const std::string& port, int64_t max_length,
                     IntegerList& list);

// Reads a list with one value for each axis of `x`, and gives `x` that rank if it had none.
graphStatus ReadListPerAxis(const Operator& op, const std::string& port, Input& x,
                            IntegerList& list);

// Reads a list that is to be a shape. `dims` is left empty if not even its length is known.
graphStatus ReadShape(const Operator& op, const std::string& port, std::optional<Dims>& dims);

// Makes `axis` an index in [0, rank). `field` is where it came from; `tensor` has the rank.
graphStatus ResolveAxis(const char* field, const std::string& tensor, int64_t rank, int64_t& axis);

// The same for axes that must be distinct.
graphStatus ResolveAxes(const char* field, const std::string& tensor, int64_t rank, Integers& axes);

// The shape of what is found in `x` at the coordinates along the last axis of `indices`. `dims` is
// left empty if its rank is not known.
graphStatus DimsAtCoordinates(const Input& x, const Input& indices, std::optional<Dims>& dims);

// Fails unless `indices` fits within `x` on every axis but `axis`, which came from `field`.
graphStatus CheckElementIndices(const Input& x, const Input& indices, const char* field,
                                int64_t axis);

// No dims stand for an unknown rank.
TensorDesc DescOf(const std::optional<Dims>& dims, DataType dtype);
graphStatus SetY(Operator& op, const std::optional<Dims>& dims, DataType dtype);

std::string DimsToString(const Dims& dims);

}  // namespace ge::layout
