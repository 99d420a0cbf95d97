// Reading and checking an operator's inputs and attributes. Whatever fails has logged why.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/limits.h"
#include "graph/operator_reg.h"
#include "proto_registry/ops/bounds.h"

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

namespace ge {

using Integers = std::vector<int64_t>;

inline constexpr auto kMaxRank = static_cast<int64_t>(opserve::limits::kMaxRank);

// Among sizes, stands for what the others leave.
inline constexpr int64_t kRest = -1;

// An input, as far as it is known.
struct Input {
  Input(std::string tensor_name, const TensorDesc& desc);
  Input(const Operator& op, const std::string& port);
  Input(const Operator& op, const std::string& port, int index);  // Of a dynamic port.

  std::string Describe() const;  // "x is [2,?]"

  std::string name;
  DataType dtype;
  Format format;
  bool has_rank;
  Dims dims;  // Empty unless has_rank.
  int64_t rank;
};

graphStatus CheckSameDType(const Input& a, const Input& b);
graphStatus CheckSameDType(const Operator& op, const char* first, const char* second);

// Fails unless the input may have exactly one element.
graphStatus CheckOneElement(const Operator& op, const std::string& port);

// The input's dims, narrowed to `pattern`, or nothing if they cannot fit it. An unknown rank fits.
// `wanted` describes the pattern, as in "a vector".
std::optional<Dims> MatchDims(const Operator& op, const char* port, Dims pattern,
                              const std::string& wanted);

// The values of an int32 or int64 input, if they are known.
std::optional<Integers> ReadIntegers(const Operator& op, const std::string& port);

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

// What can be checked of such axes while the rank is unknown.
graphStatus CheckUnresolvedAxes(const char* field, Integers axes);

// Reads an input that names one axis of `x`, and resolves it. `axis` is left empty unless both it
// and the rank are known.
graphStatus ReadAxis(const Operator& op, const char* port, const Input& x,
                     std::optional<int64_t>& axis);

// Fails unless a Float attribute is finite.
graphStatus CheckFiniteAttr(const Operator& op, const char* name);

// Reads a Type attribute that must be int32 or int64.
graphStatus ReadIndexType(const Operator& op, const char* name, DataType& dtype);

}  // namespace ge
