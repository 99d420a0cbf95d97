// Declares operators:
//
//   namespace ge {
//   REG_OP(Scale)
//       .INPUT(x, TensorType({DT_FLOAT, DT_DOUBLE}))
//       .OUTPUT(y, TensorType({DT_FLOAT, DT_DOUBLE}))
//       .ATTR(factor, Float, 1.0)
//       .OP_END_FACTORY_REG(Scale);
//
//   COMMON_INFER_FUNC_REG(Scale, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));
//   }  // namespace ge
//
// The chain registers a prototype and defines the class op::Scale, a ge::Operator with accessors
// such as get_input_desc_x() and get_attr_factor().
#pragma once

#include "graph/operator.h"
#include "graph/tensor_type.h"
#include "opserve/op_declaration.h"
#include "opserve/op_info.h"
#include "opserve/op_log.h"
#include "opserve/shape_functions.h"

// How the chain works: each link starts inside a static function, just after the name of an
// OpDeclaration. It finishes that call, ends the function by calling the next one, adds its
// accessors to the class, and opens the next function in the same state.
// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define OPSERVE_NEXT_LINK(function, ...)                    \
    function(declaration);                                  \
  }                                                         \
  __VA_ARGS__                                               \
  static void function(::ge::OpDeclaration& declaration) {  \
    declaration

#define REG_OP(type)                                                                   \
  namespace op {                                                                       \
  class type : public ::ge::Operator {                                                 \
   public:                                                                             \
    using OpserveSelf = type;                                                          \
    type() : type(#type) {}                                                            \
    explicit type(const ::std::string& name) : ::ge::Operator(name, &OpserveDeclare) {} \
    explicit type(const char* name) : type(::std::string(name)) {}                     \
    explicit type(const ::ge::AscendString& name) : type(name.GetString()) {}          \
    explicit type(const ::ge::Operator& same) : ::ge::Operator(same) {}                \
    static void OpserveDeclare(::ge::OpDeclaration& declaration) {                     \
      declaration.Begin(#type);                                                        \
      declaration

#define OP_END_FACTORY_REG(type)                                \
      Skip();                                                   \
    }                                                           \
  };                                                            \
  static const bool OPSERVE_UNIQUE_NAME(opserve_prototype_) =   \
      ::opserve::RegisterPrototype(&type::OpserveDeclare);      \
  }

// Ends the chain of an operator that is registered elsewhere.
#define OPSERVE_OP_END() Skip(); } }; }

#define OPSERVE_SINGLE_INPUT(x, name, arity, types)                                       \
  Input(name, ::ge::OpDeclaration::Arity::arity, types);                                  \
  OPSERVE_NEXT_LINK(OpserveAfterInput_##x,                                                \
    static ::std::string name_in_##x() { return name; }                                   \
    ::ge::TensorDesc get_input_desc_##x() const { return GetInputDesc(name); }            \
    ::ge::graphStatus update_input_desc_##x(const ::ge::TensorDesc& desc) {               \
      return UpdateInputDesc(name, desc);                                                 \
    }                                                                                     \
    OpserveSelf& set_input_##x(const ::ge::Operator& source,                              \
                               const ::std::string& output_name = "") {                   \
      SetInput(name, source, output_name);                                                \
      return *this;                                                                       \
    }                                                                                     \
    OpserveSelf& set_input_##x(const ::ge::Operator& source, uint32_t output_index) {     \
      SetInput(name, source, output_index);                                               \
      return *this;                                                                       \
    }                                                                                     \
    OpserveSelf& set_input_##x##_by_name(const ::ge::Operator& source,                    \
                                         const ::std::string& output_name) {              \
      return set_input_##x(source, output_name);                                          \
    })

#define INPUT(x, ...) OPSERVE_SINGLE_INPUT(x, #x, kRequired, #__VA_ARGS__)
#define OPTIONAL_INPUT(x, ...) OPSERVE_SINGLE_INPUT(x, #x, kOptional, #__VA_ARGS__)

#define DYNAMIC_INPUT(x, ...)                                                             \
  Input(#x, ::ge::OpDeclaration::Arity::kDynamic, #__VA_ARGS__);                          \
  OPSERVE_NEXT_LINK(OpserveAfterInput_##x,                                                \
    OpserveSelf& create_dynamic_input_##x(uint32_t count) {                               \
      DynamicInputRegister(#x, count);                                                    \
      return *this;                                                                       \
    }                                                                                     \
    ::ge::TensorDesc get_dynamic_input_desc_##x(uint32_t index) const {                   \
      return GetDynamicInputDesc(#x, index);                                              \
    }                                                                                     \
    ::ge::graphStatus update_dynamic_input_desc_##x(uint32_t index,                       \
                                                    const ::ge::TensorDesc& desc) {       \
      return UpdateDynamicInputDesc(#x, index, desc);                                     \
    }                                                                                     \
    OpserveSelf& set_dynamic_input_##x(uint32_t index, const ::ge::Operator& source,      \
                                       const ::std::string& output_name = "") {           \
      SetInput(#x + ::std::to_string(index), source, output_name);                        \
      return *this;                                                                       \
    })

#define OUTPUT(y, ...)                                                                    \
  Output(#y, ::ge::OpDeclaration::Arity::kRequired, #__VA_ARGS__);                        \
  OPSERVE_NEXT_LINK(OpserveAfterOutput_##y,                                               \
    static ::std::string name_out_##y() { return #y; }                                    \
    ::ge::TensorDesc get_output_desc_##y() const { return GetOutputDesc(#y); }            \
    ::ge::graphStatus update_output_desc_##y(const ::ge::TensorDesc& desc) {              \
      return UpdateOutputDesc(#y, desc);                                                  \
    })

#define DYNAMIC_OUTPUT(y, ...)                                                            \
  Output(#y, ::ge::OpDeclaration::Arity::kDynamic, #__VA_ARGS__);                         \
  OPSERVE_NEXT_LINK(OpserveAfterOutput_##y,                                               \
    OpserveSelf& create_dynamic_output_##y(uint32_t count) {                              \
      DynamicOutputRegister(#y, count);                                                   \
      return *this;                                                                       \
    }                                                                                     \
    ::ge::TensorDesc get_dynamic_output_desc_##y(uint32_t index) const {                  \
      return GetDynamicOutputDesc(#y, index);                                             \
    }                                                                                     \
    ::ge::graphStatus update_dynamic_output_desc_##y(uint32_t index,                      \
                                                     const ::ge::TensorDesc& desc) {      \
      return UpdateDynamicOutputDesc(#y, index, desc);                                    \
    })

#define OPSERVE_ATTR(x, name, Value, is_required, ...)                                    \
  Attr<Value>(name, is_required, __VA_ARGS__);                                            \
  OPSERVE_NEXT_LINK(OpserveAfterAttr_##x,                                                 \
    static ::std::string name_attr_##x() { return name; }                                 \
    Value get_attr_##x() const {                                                          \
      Value opserve_value = Value();                                                      \
      GetAttr(name, opserve_value);                                                       \
      return opserve_value;                                                               \
    }                                                                                     \
    template <typename OpserveValue>                                                      \
    ::ge::graphStatus get_attr_##x(OpserveValue& value) const {                           \
      return GetAttr(name, value);                                                        \
    }                                                                                     \
    OpserveSelf& set_attr_##x(const Value& value) {                                       \
      SetAttr(name, value);                                                               \
      return *this;                                                                       \
    })

#define ATTR(x, Type, ...) OPSERVE_ATTR(x, #x, ::ge::Operator::Op##Type, false, __VA_ARGS__)
#define REQUIRED_ATTR(x, Type) OPSERVE_ATTR(x, #x, ::ge::Operator::Op##Type, true, {})

// A CPU kernel has no use for subgraphs; these only let such prototypes compile.
#define GRAPH(name) Skip(); declaration
#define DYNAMIC_GRAPH(name) Skip(); declaration
// clang-format on

// Shape functions and verifiers. Each has a parameter `op`, and returns GRAPH_SUCCESS or fails
// after saying why with OP_LOGE.
#define IMPLEMT_COMMON_INFERFUNC(function) \
  static ::ge::graphStatus function(::ge::Operator& op __attribute__((unused)))
#define IMPLEMT_INFERFUNC(type, function) \
  static ::ge::graphStatus function(op::type& op __attribute__((unused)))
#define IMPLEMT_VERIFIER(type, function) IMPLEMT_INFERFUNC(type, function)

#define COMMON_INFER_FUNC_REG(type, ...)                           \
  static const bool OPSERVE_UNIQUE_NAME(opserve_shape_function_) = \
      ::opserve::RegisterShapeFunction(#type, __VA_ARGS__)
#define INFER_FUNC_REG(type, ...)                                  \
  static const bool OPSERVE_UNIQUE_NAME(opserve_shape_function_) = \
      ::opserve::RegisterShapeFunction(#type,                      \
                                       ::opserve::TypedShapeFunction<op::type>(__VA_ARGS__))
#define VERIFY_FUNC_REG(type, ...)                           \
  static const bool OPSERVE_UNIQUE_NAME(opserve_verifier_) = \
      ::opserve::RegisterVerifier(#type, ::opserve::TypedShapeFunction<op::type>(__VA_ARGS__))

// Hooks for a graph compiler, which chooses layouts and folds value ranges. opserve does neither,
// so these functions are compiled and never called.
#define IMPLEMT_INFERFORMAT_FUNC(type, function) IMPLEMT_INFERFUNC(type, function)
#define IMPL_INFER_VALUE_RANGE_FUNC(type, function) IMPLEMT_INFERFUNC(type, function)
#define IMPLEMT_COMMON_INFER_VALUE_RANGE_FUNC(function) IMPLEMT_COMMON_INFERFUNC(function)
#define OPSERVE_UNUSED_HOOK(...) \
  static const auto OPSERVE_UNIQUE_NAME(opserve_hook_) = (__VA_ARGS__)
#define INFER_FORMAT_FUNC_REG(type, ...) OPSERVE_UNUSED_HOOK(__VA_ARGS__)
#define INFER_VALUE_RANGE_CUSTOM_FUNC_REG(type, when, ...) OPSERVE_UNUSED_HOOK(__VA_ARGS__)
#define INFER_VALUE_RANGE_DEFAULT_REG(type) OPSERVE_UNUSED_HOOK(#type)
// NOLINTEND(bugprone-macro-parentheses)

// Shape functions to hand to the registration macros.
#define ELMTWISE_INFER_SHAPEANDTYPE(input, output) \
  [](::ge::Operator& op) { return ::opserve::InferSameAs(op, input, output); }
#define BROADCAST_INFER(left, right, output) \
  [](::ge::Operator& op) { return ::opserve::InferBroadcastShape(op, {left, right}, output); }

// printf-style logging. The first argument, the operator's name, is not used: opserve adds it.
#define OPSERVE_OP_LOG(level, op_name, ...) \
  (static_cast<void>(noexcept(op_name)),    \
   ::opserve::OpLog(::opserve::OpLogLevel::level, __VA_ARGS__))
#define OP_LOGD(op_name, ...) OPSERVE_OP_LOG(kDebug, op_name, __VA_ARGS__)
#define OP_LOGI(op_name, ...) OPSERVE_OP_LOG(kInfo, op_name, __VA_ARGS__)
#define OP_LOGW(op_name, ...) OPSERVE_OP_LOG(kWarning, op_name, __VA_ARGS__)
#define OP_LOGE(op_name, ...) OPSERVE_OP_LOG(kError, op_name, __VA_ARGS__)
