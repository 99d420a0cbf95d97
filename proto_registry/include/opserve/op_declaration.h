// What the macros of graph/operator_reg.h expand to. Operator source does not use it directly.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "graph/operator.h"

namespace ge {

// Collects one REG_OP chain.
class OPSERVE_API OpDeclaration {
 public:
  enum class Arity : int { kRequired = 0, kOptional = 1, kDynamic = 2 };

  struct Impl;
  explicit OpDeclaration(Impl& impl) : impl_(&impl) {}

  void Begin(const char* op_type);
  // `types` is the port's TensorType expression, as text.
  void Input(const char* name, Arity arity, const char* types);
  void Output(const char* name, Arity arity, const char* types);
  void Skip() {}

  template <typename T>
  void Attr(const char* name, bool is_required, const T& value) {
    AttrFrom(name, is_required, Operator().SetAttr(name, value));
  }

 private:
  // `holder` has the attribute set to its default, or to any value of its type.
  void AttrFrom(const char* name, bool is_required, const Operator& holder);

  Impl* impl_;
};

}  // namespace ge

namespace opserve {

using ShapeFunction = std::function<ge::graphStatus(ge::Operator&)>;

// The first registration for an operator wins. The results exist only to initialize statics.
OPSERVE_API bool RegisterPrototype(void (*declare)(ge::OpDeclaration&));
OPSERVE_API bool RegisterShapeFunction(const char* op_type, const ShapeFunction& function);
OPSERVE_API bool RegisterVerifier(const char* op_type, const ShapeFunction& function);

// Lives as long as the operator's state. The compatibility headers keep their view of it here.
OPSERVE_API std::shared_ptr<void>& AttachmentOf(const ge::Operator& op);

// Adapts a function that takes one of REG_OP's classes.
template <typename Op, typename Function>
ShapeFunction TypedShapeFunction(Function function) {
  return [function](ge::Operator& untyped) -> ge::graphStatus {
    Op typed(untyped);
    return function(typed);
  };
}

}  // namespace opserve
