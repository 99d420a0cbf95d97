// The graph engine's own view of an operator, which many shape functions use in place of Operator.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ge_tensor.h"
#include "graph/operator_reg.h"

namespace ge {

// It, and all that it gives out, is valid for as long as its Operator is.
class OpDesc {
 public:
  // The operator owns this view, so the view must not own the operator.
  explicit OpDesc(const Operator& op) : op_({std::shared_ptr<void>(), &op.impl()}) {}

  std::string GetName() const { return op_.GetName(); }
  std::string GetType() const { return op_.GetOpType(); }
  size_t GetInputsSize() const { return op_.GetInputsSize(); }
  size_t GetOutputsSize() const { return op_.GetOutputsSize(); }

  // Empty past the last input.
  std::string GetInputNameByIndex(uint32_t index) const {
    return op_.GetInputDesc(index).GetName();
  }

  // -1 for an unknown name.
  int GetInputIndexByName(const std::string& name) const {
    for (uint32_t index = 0;; ++index) {
      const std::string found = GetInputNameByIndex(index);
      if (found.empty()) return -1;
      if (found == name) return static_cast<int>(index);
    }
  }

  // `port` is a name or an index. Null if there is none, as for an absent optional input.
  template <typename Port>
  GeTensorDescPtr MutableInputDesc(const Port& port) {
    const std::string name = op_.GetInputDesc(port).GetName();
    if (TensorDesc present; op_.TryGetInputDesc(name, present) != GRAPH_SUCCESS) return nullptr;
    return View(
        inputs_[name], [this, name] { return op_.GetInputDesc(name); },
        [this, name](const TensorDesc& desc) { op_.UpdateInputDesc(name, desc); });
  }

  template <typename Port>
  GeTensorDescPtr MutableOutputDesc(const Port& port) {
    const std::string name = op_.GetOutputDesc(port).GetName();
    if (name.empty()) return nullptr;
    return View(
        outputs_[name], [this, name] { return op_.GetOutputDesc(name); },
        [this, name](const TensorDesc& desc) { op_.UpdateOutputDesc(name, desc); });
  }

  ConstGeTensorDescPtr GetInputDescPtr(uint32_t index) { return MutableInputDesc(index); }

  // These two give copies.
  template <typename Port>
  GeTensorDesc GetInputDesc(const Port& port) const {
    return GeTensorDesc(op_.GetInputDesc(port));
  }
  template <typename Port>
  GeTensorDesc GetOutputDesc(const Port& port) const {
    return GeTensorDesc(op_.GetOutputDesc(port));
  }

  template <typename Port>
  graphStatus UpdateInputDesc(const Port& port, const GeTensorDesc& desc) {
    return Assign(MutableInputDesc(port), desc);
  }
  template <typename Port>
  graphStatus UpdateOutputDesc(const Port& port, const GeTensorDesc& desc) {
    return Assign(MutableOutputDesc(port), desc);
  }

  // opserve sees which inputs' values a shape function reads, and does not need to be told.
  void SetOpInferDepends(const std::vector<std::string>& inputs) { value_inputs_ = inputs; }
  std::vector<std::string> GetOpInferDepends() const { return value_inputs_; }

 private:
  friend class OpDescUtils;

  static graphStatus Assign(const GeTensorDescPtr& view, const GeTensorDesc& desc) {
    if (view == nullptr) return GRAPH_FAILED;
    *view = desc;
    return GRAPH_SUCCESS;
  }

  template <typename Read, typename Write>
  static GeTensorDescPtr View(GeTensorDescPtr& kept, Read read, Write write) {
    if (!kept) kept = std::make_shared<GeTensorDesc>(std::move(read), std::move(write));
    return kept;
  }

  Operator op_;
  // Kept, since shape functions hold references into them.
  std::map<std::string, GeTensorDescPtr> inputs_;
  std::map<std::string, GeTensorDescPtr> outputs_;
  std::map<uint32_t, Tensor> values_;
  std::vector<std::string> value_inputs_;
};

using OpDescPtr = std::shared_ptr<OpDesc>;
using GeTensor = Tensor;

class OpDescUtils {
 public:
  static OpDescPtr GetOpDescFromOperator(const Operator& op) {
    std::shared_ptr<void>& attachment = opserve::AttachmentOf(op);
    if (!attachment) attachment = std::make_shared<OpDesc>(op);
    return std::static_pointer_cast<OpDesc>(attachment);
  }

  // Null if the values are not known.
  static const GeTensor* GetInputConstData(const Operator& op, uint32_t index) {
    Tensor& values = GetOpDescFromOperator(op)->values_[index];
    const std::string name = op.GetInputDesc(index).GetName();
    return op.GetInputConstData(name, values) == GRAPH_SUCCESS ? &values : nullptr;
  }
};

}  // namespace ge
