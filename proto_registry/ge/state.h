// What the public ge:: classes hide.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/exec/bound_call.h"
#include "graph/operator.h"
#include "opserve/op_declaration.h"

namespace ge {

struct Shape::Impl {
  opserve::Dims dims;
};

struct TensorDesc::Impl {
  Shape shape;
  DataType data_type = DT_FLOAT;
  Format format = FORMAT_ND;
  std::vector<opserve::DimRange> ranges = {};
  std::optional<opserve::Dims> origin_shape = std::nullopt;
  std::optional<Format> origin_format = std::nullopt;
  std::string name = {};
};

struct Tensor::Impl {
  TensorDesc desc;
  opserve::Buffer data;
};

struct OpDeclaration::Impl {
  opserve::Prototype prototype;
};

struct Operator::Impl {
  // One tensor of a port. An absent optional input has one too, of undefined dtype.
  struct Slot {
    Slot(opserve::Tensor described, uint32_t port_index)
        : tensor(std::move(described)), port(port_index) {}

    opserve::Tensor tensor;
    std::optional<opserve::Dims> origin_shape = std::nullopt;
    std::optional<Format> origin_format = std::nullopt;
    uint32_t port = 0;
    bool value_read = false;

    bool is_present() const { return tensor.dtype != opserve::DType::kUndefined; }
    TensorDesc ToDesc() const;
    void Update(const TensorDesc& desc);
  };
  using Slots = absl::InlinedVector<Slot, 3>;

  // What an input is joined to.
  struct Link {
    Operator source;
    std::string output_name;  // Empty for its first.
  };

  explicit Impl(opserve::BoundCall& bound);

  opserve::BoundCall& call;  // For the prototype and the attributes.
  Slots inputs;
  Slots outputs;
  std::optional<std::string> name;  // If not the op type.
  std::shared_ptr<void> attachment;
  std::map<std::string, Link> links;  // By the input's name.
};

// An operator that belongs to no call.
Operator MakeOperator(opserve::Prototype prototype, std::string name);

// Null if there is none of that name.
Operator::Impl::Slot* FindSlot(Operator::Impl::Slots& slots, std::string_view name);

TensorDesc ToDesc(const opserve::Tensor& tensor);
// These share the data.
Tensor ToGeTensor(const opserve::Tensor& tensor);
opserve::Tensor FromGeTensor(const Tensor& tensor);
// Leaves the tensor's name and data alone.
void ApplyDesc(const TensorDesc& desc, opserve::Tensor& tensor);

opserve::Prototype Declare(void (*declare)(OpDeclaration&));

}  // namespace ge
