#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/tensor.h"

namespace ge {

// Operator source names these without std::.
using std::function;    // NOLINT(misc-unused-using-decls)
using std::shared_ptr;  // NOLINT(misc-unused-using-decls)
using std::string;      // NOLINT(misc-unused-using-decls)
using std::vector;      // NOLINT(misc-unused-using-decls)

class OpDeclaration;

// A nested set of attributes, which no CPU kernel can read. A prototype may declare one, but it is
// left out of the operator's signature and never has a value.
class NamedAttrs {};

// One use of an operator, as shape functions and verifiers see it. Copies share their state. One
// that opserve passes to a function is valid until that function returns.
class OPSERVE_API Operator {
 public:
  // The attribute types of ATTR and REQUIRED_ATTR.
  using OpInt = int64_t;
  using OpFloat = float;
  using OpBool = bool;
  using OpString = std::string;
  using OpAscendString = AscendString;
  using OpType = DataType;
  using OpTensor = Tensor;
  using OpBytes = std::vector<uint8_t>;  // A String to clients and kernels.
  using OpNamedAttrs = NamedAttrs;
  using OpListInt = std::vector<int64_t>;
  using OpListFloat = std::vector<float>;
  using OpListBool = std::vector<bool>;
  using OpListString = std::vector<std::string>;
  using OpListAscendString = std::vector<AscendString>;
  using OpListType = std::vector<DataType>;
  using OpListTensor = std::vector<Tensor>;
  using OpListNamedAttrs = std::vector<NamedAttrs>;
  using OpListListInt = std::vector<std::vector<int64_t>>;

  // An operator with no ports.
  Operator();
  Operator(const Operator&) = default;
  Operator& operator=(const Operator&) = default;
  ~Operator() = default;

  std::string GetName() const;
  graphStatus GetName(AscendString& name) const;
  std::string GetOpType() const;
  graphStatus GetOpType(AscendString& type) const;

  // Counts each tensor of a dynamic input, and no absent optional one.
  size_t GetInputsSize() const;
  // An absent optional input reads as DT_UNDEFINED in FORMAT_RESERVED and keeps its index. An
  // unknown name or index reads as a float scalar.
  TensorDesc GetInputDesc(const std::string& name) const;
  TensorDesc GetInputDescByName(const std::string& name) const;
  TensorDesc GetInputDesc(uint32_t index) const;
  // Fails for an absent input or an unknown name.
  graphStatus TryGetInputDesc(const std::string& name, TensorDesc& desc) const;
  // Changes what this Operator reports; the kernel still sees what the client sent.
  graphStatus UpdateInputDesc(const std::string& name, const TensorDesc& desc);
  // Fails if the values are not known, which in InferShape they need not be.
  graphStatus GetInputConstData(const std::string& name, Tensor& data) const;
  // Joins the input to an output of `source`, the named one or its first, and describes it alike.
  Operator& SetInput(const std::string& name, const Operator& source,
                     const std::string& output_name = "");
  Operator& SetInput(const std::string& name, const Operator& source, uint32_t output_index);

  size_t GetOutputsSize() const;
  // Until updated or declared, an output is DT_UNDEFINED and of unknown rank.
  TensorDesc GetOutputDesc(const std::string& name) const;
  TensorDesc GetOutputDescByName(const std::string& name) const;
  TensorDesc GetOutputDesc(uint32_t index) const;
  graphStatus UpdateOutputDesc(const std::string& name, const TensorDesc& desc);

  // The tensors of a dynamic port x are also found by the names x0, x1...
  void DynamicInputRegister(const std::string& name, uint32_t count);
  void DynamicOutputRegister(const std::string& name, uint32_t count);
  int GetDynamicInputNum(const std::string& name) const;
  TensorDesc GetDynamicInputDesc(const std::string& name, uint32_t index) const;
  graphStatus UpdateDynamicInputDesc(const std::string& name, uint32_t index,
                                     const TensorDesc& desc);
  int GetDynamicOutputNum(const std::string& name) const;
  TensorDesc GetDynamicOutputDesc(const std::string& name, uint32_t index) const;
  graphStatus UpdateDynamicOutputDesc(const std::string& name, uint32_t index,
                                      const TensorDesc& desc);

  // These see defaults. They fail, leaving `value` alone, if the attribute is missing, has another
  // type or does not fit. An Int may be read as a DataType.
  graphStatus GetAttr(const std::string& name, int64_t& value) const;
  graphStatus GetAttr(const std::string& name, int32_t& value) const;
  graphStatus GetAttr(const std::string& name, uint32_t& value) const;
  graphStatus GetAttr(const std::string& name, float& value) const;
  graphStatus GetAttr(const std::string& name, bool& value) const;
  graphStatus GetAttr(const std::string& name, std::string& value) const;
  graphStatus GetAttr(const std::string& name, AscendString& value) const;
  graphStatus GetAttr(const std::string& name, DataType& value) const;
  graphStatus GetAttr(const std::string& name, Tensor& value) const;
  graphStatus GetAttr(const std::string& name, std::vector<int64_t>& value) const;
  graphStatus GetAttr(const std::string& name, std::vector<int32_t>& value) const;
  graphStatus GetAttr(const std::string& name, std::vector<uint32_t>& value) const;
  graphStatus GetAttr(const std::string& name, std::vector<float>& value) const;
  graphStatus GetAttr(const std::string& name, std::vector<bool>& value) const;
  graphStatus GetAttr(const std::string& name, std::vector<std::string>& value) const;
  graphStatus GetAttr(const std::string& name, std::vector<AscendString>& value) const;
  graphStatus GetAttr(const std::string& name, std::vector<DataType>& value) const;
  graphStatus GetAttr(const std::string& name, std::vector<Tensor>& value) const;
  graphStatus GetAttr(const std::string& name, std::vector<std::vector<int64_t>>& value) const;
  graphStatus GetAttr(const std::string& name, OpBytes& value) const;
  graphStatus GetAttr(const std::string& /*name*/, OpNamedAttrs& /*value*/) const {
    return GRAPH_FAILED;
  }
  graphStatus GetAttr(const std::string& /*name*/, OpListNamedAttrs& /*value*/) const {
    return GRAPH_FAILED;
  }

  // The kernel sees what a shape function sets.
  Operator& SetAttr(const std::string& name, int64_t value);
  Operator& SetAttr(const std::string& name, int32_t value);
  Operator& SetAttr(const std::string& name, uint32_t value);
  Operator& SetAttr(const std::string& name, float value);
  Operator& SetAttr(const std::string& name, bool value);
  Operator& SetAttr(const std::string& name, const char* value);
  Operator& SetAttr(const std::string& name, const std::string& value);
  Operator& SetAttr(const std::string& name, const AscendString& value);
  Operator& SetAttr(const std::string& name, DataType value);
  Operator& SetAttr(const std::string& name, const Tensor& value);
  Operator& SetAttr(const std::string& name, std::initializer_list<int64_t> value);
  Operator& SetAttr(const std::string& name, const std::vector<int64_t>& value);
  Operator& SetAttr(const std::string& name, const std::vector<int32_t>& value);
  Operator& SetAttr(const std::string& name, const std::vector<uint32_t>& value);
  Operator& SetAttr(const std::string& name, const std::vector<float>& value);
  Operator& SetAttr(const std::string& name, const std::vector<bool>& value);
  Operator& SetAttr(const std::string& name, const std::vector<std::string>& value);
  Operator& SetAttr(const std::string& name, const std::vector<AscendString>& value);
  Operator& SetAttr(const std::string& name, const std::vector<DataType>& value);
  Operator& SetAttr(const std::string& name, const std::vector<Tensor>& value);
  Operator& SetAttr(const std::string& name, const std::vector<std::vector<int64_t>>& value);
  Operator& SetAttr(const std::string& name, const OpBytes& value);
  Operator& SetAttr(const std::string& /*name*/, const OpNamedAttrs& /*value*/) { return *this; }
  Operator& SetAttr(const std::string& /*name*/, const OpListNamedAttrs& /*value*/) {
    return *this;
  }

  struct Impl;
  explicit Operator(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
  Impl& impl() const { return *impl_; }

 protected:
  // For the classes that REG_OP generates.
  Operator(const std::string& name, void (*declare)(OpDeclaration&));

 private:
  std::shared_ptr<Impl> impl_;
};

}  // namespace ge
