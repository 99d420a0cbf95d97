// How an ONNX operator becomes built-ins. A family's file lists its lowerings:
//
//   {"Relu", kOldestOpset, SameAs("Relu")},
//   {"Softsign", kOldestOpset, InFloat32([](OnnxNode& n) -> Outputs {
//      return n.input(0) / (1 + Apply("Abs", {n.input(0)}));
//    })},
//
// An attribute or an input that a lowering does not read is refused, so none is ignored by
// accident.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/model/import/onnx/definitions.h"
#include "server/model/ir/formulas.h"

namespace opserve::onnx {

using ir::Integers;
using ir::Operand;
using ir::Refuse;
using ir::Val;
using ir::Vals;

// A node, as its lowering sees it. Asking for what only a call brings, such as an input's values
// or a free dim, postpones the lowering until then; see ir::Site.
class OnnxNode {
 public:
  OnnxNode(const NodeDef& definition, int64_t opset, ir::Site& site)
      : definition_(definition), opset_(opset), site_(site), inputs_(site.inputs()) {}

  int64_t opset() const { return opset_; }

  bool has_input(size_t index) const { return index < inputs_.size() && inputs_[index]; }
  // Refuses one that is left out.
  Val input(size_t index);
  Val optional_input(size_t index) { return has_input(index) ? input(index) : Val(); }
  Vals inputs();
  // The values of an input, of any real dtype.
  Integers IntsOf(size_t index);

  size_t output_count() const { return definition_.outputs.size(); }
  bool wants_output(size_t index) const {
    return index < output_count() && !definition_.outputs[index].empty();
  }
  // In case the lowering is postponed, says what an output will be: of a dtype, if that is known
  // yet, and of a rank. Call it before asking for dims or values.
  void Promise(size_t output, DType dtype, std::optional<size_t> rank);
  // The dtype and the rank of `model`, as far as they are known.
  void PromiseLike(size_t output, Val model);

  // Attributes. Without `otherwise`, one is required.
  bool Has(const char* name) const { return definition_.attrs.contains(name); }
  int64_t Int(const char* name, std::optional<int64_t> otherwise = std::nullopt);
  bool Flag(const char* name, bool otherwise = false) { return Int(name, otherwise ? 1 : 0) != 0; }
  float Float(const char* name, std::optional<float> otherwise = std::nullopt);
  std::string String(const char* name, std::optional<std::string> otherwise = std::nullopt);
  // One of `choices`, of which the first is the default.
  std::string Choice(const char* name, std::initializer_list<std::string_view> choices);
  DType Type(const char* name, std::optional<DType> otherwise = std::nullopt);
  Tensor TensorAttr(const char* name);
  // Empty if they are not given.
  Integers Ints(const char* name);
  std::vector<float> Floats(const char* name);
  std::vector<std::string> Strings(const char* name);

  // An attribute until opset `since`, and from then on that input. Nothing if it is left out.
  std::optional<Integers> IntsOrInput(const char* name, size_t index, int64_t since);

  ir::Builder& builder() const { return site_.builder(); }
  Val Constant(Tensor tensor) const { return builder().Constant(std::move(tensor)); }
  Val Number(double number, DType dtype) const { return ir::Number(builder(), number, dtype); }

  // From now on, float16 and bfloat16 inputs are seen as float32.
  void WidenInputs();

  // Refuses an attribute or an input that was not read.
  void CheckAllWasRead() const;

 private:
  template <typename T>
  T Get(const char* name, std::optional<T> otherwise);

  const NodeDef& definition_;
  const int64_t opset_;
  ir::Site& site_;
  Vals inputs_;
  std::set<std::string> attrs_read_;
  std::set<size_t> inputs_read_;
};

// A lowering's results, in order. It may leave out those that the node does not want.
struct Outputs : Vals {
  // NOLINTBEGIN(google-explicit-constructor)
  Outputs(Val only) : Vals{only} {}
  Outputs(Vals all) : Vals(std::move(all)) {}
  Outputs(std::initializer_list<Val> all) : Vals(all) {}
  // NOLINTEND(google-explicit-constructor)
};

using Lower = std::function<Outputs(OnnxNode&)>;

struct Lowering {
  std::string_view op_type;
  int64_t since;  // The oldest opset that it is right for.
  Lower lower;
  std::string_view limits = {};  // What it refuses, for the table in the docs.
};

// The built-in of that name, on the same inputs and without attributes.
Lower SameAs(std::string_view op_type);

// Computes in float32 what comes as float16 or bfloat16, and rounds once: the float32 results get
// the first input's dtype if that is one of those.
Lower InFloat32(Lower lower);

// The families.
std::vector<Lowering> ActivationLowerings();
std::vector<Lowering> ArithmeticLowerings();
std::vector<Lowering> AttentionLowerings();
std::vector<Lowering> ConvolutionLowerings();
std::vector<Lowering> GeneratorLowerings();
std::vector<Lowering> ImageLowerings();
std::vector<Lowering> IndexingLowerings();
std::vector<Lowering> LayoutLowerings();
std::vector<Lowering> LossLowerings();
std::vector<Lowering> NormalizationLowerings();
std::vector<Lowering> PackingLowerings();
std::vector<Lowering> PoolingLowerings();
std::vector<Lowering> ProductLowerings();
std::vector<Lowering> QuantizationLowerings();
std::vector<Lowering> RandomLowerings();
std::vector<Lowering> RecurrentLowerings();
std::vector<Lowering> ReductionLowerings();
std::vector<Lowering> SignalLowerings();

// All of those, by operator.
const std::map<std::string_view, Lowering>& AllLowerings();

}  // namespace opserve::onnx
