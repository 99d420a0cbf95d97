// A model while it loads: numbered values, and nodes that run registered operators or subgraphs.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/attr.h"
#include "server/engine/op.h"
#include "server/model/ir/dim.h"

namespace opserve {
class Engine;
class Fusion;
}  // namespace opserve

namespace opserve::ir {

using ValueId = int32_t;

// Values up to this size count as shape arithmetic: they are computed as soon as they can be, and
// shape functions see them.
inline constexpr size_t kSmallValueBytes = 4096;

using PartialDims = std::vector<std::optional<Dim>>;

struct Value {
  // As far as it is known; with data if it is constant.
  Tensor tensor = {.shape = {kUnknownRank}};
  std::vector<Dim> dims = {};  // Those of `tensor`, if it has a rank.
  PartialDims elements = {};   // Of a short vector of integers that holds dims; else empty.
  bool is_packed = false;      // Weights whose data only their user's fusion has.

  bool is_constant() const { return static_cast<bool>(tensor.data); }
  bool has_rank() const { return !HasUnknownRank(tensor.shape); }
};

// The node of a file or a request that a node stands for, or is a part of.
struct Source {
  std::string citation;  // How messages name it.
  size_t index = 0;      // Among those of the outermost graph.
};

class Site;
class Val;
// Adds the nodes that compute something from the site's inputs, and gives the outputs.
using Recipe = std::function<std::vector<Val>(Site&)>;

struct Node;

// Each node comes after those that feed it.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::shared_ptr<void> charge = nullptr;  // Keeps it counted in the budget.
};

struct Body {
  struct Axis {
    size_t place;  // Among the graph's inputs or outputs.
    size_t axis;
  };

  Graph graph;
  // Its last inputs are values of the outer graph: these of its node's inputs, by their places.
  std::vector<size_t> captures = {};
  absl::Status failure = {};  // Of a branch whose shapes do not fit; it counts only if taken.
  // Free dims of scanned outputs, and inputs that have them: for a loop that never runs.
  std::vector<std::pair<Axis, Axis>> same_dims = {};
};

// A graph that is compiled already.
class Callee {
 public:
  virtual ~Callee() = default;

  // These two give the outputs under their names.
  virtual std::vector<Tensor> UnknownOutputs() const = 0;
  virtual absl::StatusOr<std::vector<Tensor>> Infer(std::vector<Tensor> inputs,
                                                    const Engine& engine,
                                                    const Cancellation& cancellation) const = 0;
  virtual bool uses_plugins() const = 0;
};

struct Node {
  enum class Kind {
    kOp,
    kIf,  // Of a condition. It has the bodies "then" and "else".
    // Of a trip count, a condition and the carried values, which it gives, and then the scanned
    // ones, stacked. Its body takes the iteration and the carried values, and gives
    // the condition, the carried values and the scanned ones.
    kLoop,
    kPostponed,  // Its recipe needs dims or values that only a call brings.
    kCall,
  };

  Kind kind = Kind::kOp;
  std::vector<ValueId> inputs = {};
  std::vector<ValueId> outputs = {};
  std::shared_ptr<const Source> source = nullptr;
  // It stays though nothing uses it, since what a call brings may show its shapes to be wrong.
  bool is_check = false;

  std::shared_ptr<const Op> op = nullptr;
  // The operator's name for each input. Any further inputs are only for `alone`.
  std::vector<std::string> ports = {};
  AttrMap attrs = {};
  std::vector<Tensor> declared_outputs = {};

  // What computes it together with the other nodes that have the same. Where that does not fit a
  // call's shapes, what computes it alone; and failing that, its operator does.
  std::shared_ptr<const Fusion> group = nullptr;
  std::shared_ptr<const Fusion> alone = nullptr;

  std::vector<Body> bodies = {};
  std::shared_ptr<const Callee> callee = nullptr;

  std::shared_ptr<const Recipe> recipe = nullptr;
  std::vector<bool> is_given = {};  // For each input of the site; `inputs` has those that are.

  bool IsBuiltIn(std::string_view op_type) const {
    return op != nullptr && op->is_built_in() && op->prototype().op_type == op_type;
  }
  bool IsAmong(std::initializer_list<std::string_view> built_ins) const {
    return std::ranges::any_of(built_ins, [&](std::string_view each) { return IsBuiltIn(each); });
  }
  // Whether its output is its first input in another shape.
  bool OnlyReshapes() const {
    return IsAmong({"Reshape", "ReshapeCust", "Identity", "Squeeze", "Unsqueeze", "ExpandDims"});
  }
  // Whether it may run earlier, or once for several: never a plugin's, nor a random one.
  bool IsPure() const {
    return op != nullptr && op->is_built_in() && !op->prototype().info.is_random;
  }
};

}  // namespace opserve::ir
