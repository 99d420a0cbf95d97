// Makes a graph node by node, inferring each as it is added.
//
// So that importers can be written as formulas, what fails here throws a Refusal, and asking for
// what is not yet known throws NotYetKnown. Neither leaves Build.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/status.h"
#include "server/model/ir/heap_charge.h"
#include "server/model/ir/inference.h"

namespace opserve::ir {

struct Refusal {
  absl::Status status;
  bool is_about_shapes = false;  // A shape function refused, so other shapes might do.
  bool is_cited = false;         // It names its node.
};

template <typename... Parts>
[[noreturn]] void Refuse(const Parts&... parts) {
  throw Refusal{InvalidArgument(parts...)};
}

struct NotYetKnown {
  std::optional<size_t> values_of_input = std::nullopt;  // Nothing for a dtype, a rank or a dim.
};

class Builder;

// A value of the graph that is being built, or none. Its methods may throw NotYetKnown.
class Val {
 public:
  Val() = default;

  explicit operator bool() const { return builder_ != nullptr; }
  Builder& builder() const { return *builder_; }
  ValueId id() const { return id_; }
  // What is known now. The reference lasts until the next node is added.
  const Value& known() const;

  DType dtype() const;
  int64_t rank() const;
  // `axis`, counted from the front. Refuses one that is out of range.
  int64_t Axis(int64_t axis) const;
  int64_t dim(int64_t axis) const;
  std::vector<int64_t> dims() const;

 private:
  friend class Builder;
  Val(Builder* builder, size_t scope, ValueId id) : builder_(builder), scope_(scope), id_(id) {}

  Builder* builder_ = nullptr;
  size_t scope_ = 0;
  ValueId id_ = 0;
};

using Vals = std::vector<Val>;

// Where a recipe is applied. If it asks for what only a call brings, it is applied again for each
// call that differs in that: always right, but a step that passes cannot see into.
class Site {
 public:
  Site(Builder& builder, Vals inputs) : builder_(builder), inputs_(std::move(inputs)) {}

  Builder& builder() const { return builder_; }
  const Vals& inputs() const { return inputs_; }

  // An input with its data.
  Tensor ValuesOf(size_t input) const;

  // Says what an output will be, in case the recipe is postponed, so that later ones need not be.
  void Promise(size_t output, Tensor description);
  const std::map<size_t, Tensor>& promises() const { return promises_; }

 private:
  Builder& builder_;
  const Vals inputs_;
  std::map<size_t, Tensor> promises_;
};

struct LoopStep {
  Val goes_on = {};  // None for always.
  Vals carried = {};
  Vals scanned = {};
};

class Builder {
 public:
  // The other nodes are only checked against their prototypes.
  enum class Infers { kNone, kBuiltIns, kAll };

  // Gives the graph whose inputs, nodes and outputs `add` adds and returns.
  static absl::StatusOr<Graph> Build(const Engine& engine, const Cancellation& cancellation,
                                     Infers infers, absl::FunctionRef<Vals(Builder&)> add);

  // The graph of a postponed node, for these inputs. Those in `read` become constants, and it
  // gains those that the recipe reads.
  static absl::StatusOr<Graph> BuildPostponed(const Engine& engine,
                                              const Cancellation& cancellation, const Node& node,
                                              std::span<const Tensor> inputs,
                                              std::set<size_t>& read);

  const Engine& engine() const { return engine_; }
  const Cancellation& cancellation() const { return cancellation_; }

  // What `add` adds stands for `source`, which its refusals name.
  Vals OnBehalfOf(std::shared_ptr<const Source> source, absl::FunctionRef<Vals()> add);

  Val Input(Tensor description);
  // A large one is moved into the budget; weights are there already.
  Val Constant(Tensor tensor);
  Val Weights(Tensor tensor);

  // Counts the size of a file's node, which a function repeats for each call.
  void CountNodeBytes(size_t bytes);

  // Each port takes one of `inputs`, which may be none to skip it, and the dynamic ones share
  // equally what is left; or else `ports` names one for each.
  Vals Add(std::shared_ptr<const Op> op, const Vals& inputs, AttrMap attrs,
           std::vector<Tensor> declared_outputs = {}, std::vector<std::string> ports = {});

  // REQUIRES: `inputs` has one for each that the callee takes.
  Vals Call(std::shared_ptr<const Callee> callee, const Vals& inputs);

  // The functions may use any value that there is so far, and are called once or more.
  Vals If(Val condition, absl::FunctionRef<Vals()> then, absl::FunctionRef<Vals()> otherwise);
  // `trips` and `condition` may be none. Gives the carried values, then the scanned ones stacked.
  Vals Loop(Val trips, Val condition, const Vals& initial,
            absl::FunctionRef<LoopStep(Val iteration, const Vals& carried)> step);

  // Applies a recipe now if it can be, else postpones it. It may give fewer outputs, or none for
  // some. REQUIRES: it uses no values but the site's.
  Vals Expand(const Vals& inputs, size_t output_count, Recipe recipe);

 private:
  friend class Val;

  // A graph that is being built, within that of the scope before.
  struct Scope {
    Graph graph;
    Vals captured;
    std::map<std::pair<size_t, ValueId>, ValueId> local_ids;  // Of outer values.
  };

  Builder(const Engine& engine, const Cancellation& cancellation, Infers infers)
      : engine_(engine),
        cancellation_(cancellation),
        infers_(infers),
        inference_(engine, cancellation) {}

  Val Append(Value value);
  ValueId LocalId(Val value);
  Vals AddNode(Node node, std::vector<Value> outputs);
  Vals InferAndAdd(Node node, bool is_built_in);
  Scope InNewScope(absl::FunctionRef<Vals()> add);
  void Attach(Scope scope, Node& node);
  Value EitherOf(const Value& a, const Value& b);

  const Engine& engine_;
  const Cancellation& cancellation_;
  const Infers infers_;
  Inference inference_;
  std::deque<Scope> scopes_;
  std::shared_ptr<const Source> source_;
  size_t value_count_ = 0;
  size_t node_bytes_ = 0;
  std::shared_ptr<HeapCharge> charge_ = std::make_shared<HeapCharge>(engine_.allocator());
};

// Roughly the memory of a value and its node, apart from large data.
size_t OutlineBytesOf(const Value& value);

}  // namespace opserve::ir
