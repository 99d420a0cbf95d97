// Nodes that plugins supply: by an adapter, or by an operator of the node's name.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "server/model/import/onnx/definitions.h"
#include "server/model/ir/builder.h"

namespace opserve::onnx {

// "domain::opset::Type", as adapters list it.
std::string OriginOf(const NodeDef& node, const Opsets& opsets);

// Null if there is none. A standard node has one only if that lists it with the model's opset.
const Adapter* AdapterFor(const NodeDef& node, const Opsets& opsets, const OpRegistry& registry);

// A plugin's operator for a node of another domain; never a built-in, whose ports may differ. Null
// if there is none.
std::shared_ptr<const Op> PluginFor(const NodeDef& node, const OpRegistry& registry);

// `declared` has what the file says of values. REQUIRES: the node has one of those two.
ir::Vals AddPluginNode(ir::Builder& builder, const NodeDef& node, const Opsets& opsets,
                       const ir::Vals& inputs, const std::map<std::string, Tensor>& declared);

}  // namespace opserve::onnx
