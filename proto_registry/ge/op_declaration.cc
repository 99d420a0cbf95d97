#include "opserve/op_declaration.h"

#include "proto_registry/ge/state.h"
#include "proto_registry/port_types.h"

namespace ge {
namespace {

opserve::Port MakePort(const char* name, OpDeclaration::Arity arity, const char* types) {
  return {name, static_cast<opserve::PortKind>(arity), opserve::ParsePortTypes(types)};
}

}  // namespace

void OpDeclaration::Begin(const char* op_type) { impl_->prototype.op_type = op_type; }

void OpDeclaration::Input(const char* name, Arity arity, const char* types) {
  impl_->prototype.inputs.push_back(MakePort(name, arity, types));
}

void OpDeclaration::Output(const char* name, Arity arity, const char* types) {
  impl_->prototype.outputs.push_back(MakePort(name, arity, types));
}

void OpDeclaration::AttrFrom(const char* name, bool is_required, const Operator& holder) {
  const opserve::Attr* value = holder.impl().call.FindAttr(name);
  if (value == nullptr) return;  // NamedAttrs.
  impl_->prototype.attrs.push_back(
      {name, opserve::TypeOf(*value), is_required ? std::nullopt : std::optional(*value)});
}

opserve::Prototype Declare(void (*declare)(OpDeclaration&)) {
  OpDeclaration::Impl state;
  OpDeclaration declaration(state);
  declare(declaration);
  return std::move(state.prototype);
}

}  // namespace ge
