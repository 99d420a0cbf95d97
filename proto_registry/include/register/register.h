// Adapters, which say what operator a framework's node stands for:
//
//   namespace domi {
//   REGISTER_CUSTOM_OP("Scale")
//       .FrameworkType(ONNX)
//       .OriginOpType("com.example::1::Scale")
//       .ParseParamsByOperatorFn(AutoMappingByOpFn);
//   }
#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/operator.h"

namespace domi {

// Adapter source names these without std::.
using std::map;     // NOLINT(misc-unused-using-decls)
using std::string;  // NOLINT(misc-unused-using-decls)
using std::vector;  // NOLINT(misc-unused-using-decls)

using Status = uint32_t;
constexpr Status SUCCESS = 0;
constexpr Status FAILED = 0xFFFFFFFF;
constexpr Status PARAM_INVALID = 50331649;

// Only adapters for ONNX and TensorFlow are used.
enum FrameworkType : int { CAFFE = 0, MINDSPORE = 1, TENSORFLOW = 3, ANDROID_NN = 4, ONNX = 5 };

// Where a device would run the operator. It has no effect here.
enum class ImplyType : unsigned { BUILDIN = 0, TVM, CUSTOM, AI_CPU, CCE, GELOCAL, HCCL };

enum DynamicType : int { kInvalid = 0, kInput = 1, kOutput = 2 };

// A dynamic port, and the source's Int attribute that counts its tensors.
struct DynamicInputOutputInfo {
  DynamicInputOutputInfo(DynamicType side, const char* port, int64_t port_length,
                         const char* attribute, int64_t attribute_length)
      : type(side), port_name(port, port_length), attr_name(attribute, attribute_length) {}

  DynamicType type;
  std::string port_name;
  std::string attr_name;
};

// Copies the source's attributes by name.
OPSERVE_API Status AutoMappingByOpFn(const ge::Operator& source, ge::Operator& target);
// The same, and sizes dynamic ports.
OPSERVE_API Status AutoMappingByOpFnDynamic(const ge::Operator& source, ge::Operator& target,
                                            const std::vector<DynamicInputOutputInfo>& ports);

using ParseParamByOpFunc = std::function<Status(const ge::Operator&, ge::Operator&)>;
using ParseOpToGraphFunc = std::function<Status(const ge::Operator&, ge::Graph&)>;
using FusionParseParamByOpFunc =
    std::function<Status(const std::vector<ge::Operator>&, ge::Operator&)>;

// Registers an adapter. Copies share their state.
class OPSERVE_API OpRegistrationData {
 public:
  explicit OpRegistrationData(const std::string& op_type);

  OpRegistrationData& FrameworkType(domi::FrameworkType framework);

  // For ONNX "domain::opset::Type", where the standard domain is ai.onnx. A bare name, as
  // TensorFlow's are, stands for a node of any other domain.
  OpRegistrationData& OriginOpType(const std::string& origin);
  OpRegistrationData& OriginOpType(const std::vector<ge::AscendString>& origins);
  OpRegistrationData& OriginOpType(std::initializer_list<ge::AscendString> origins) {
    return OriginOpType(std::vector<ge::AscendString>(origins));
  }

  // Sets the target's attributes; by default, as AutoMappingByOpFn does. The source has the node's
  // attributes under their names, and all of them as JSON in the String "attribute".
  OpRegistrationData& ParseParamsByOperatorFn(const ParseParamByOpFunc& function);

  // Makes a graph to take the node's place, from the target.
  OpRegistrationData& ParseOpToGraphFn(const ParseOpToGraphFunc& function);

  // For TensorFlow's scope fusion, which opserve does not do. Such an adapter is not used.
  OpRegistrationData& FusionParseParamsFn(const FusionParseParamByOpFunc& function);

  OpRegistrationData& ImplyType(domi::ImplyType /*where*/) { return *this; }

  struct Impl;

 private:
  std::shared_ptr<Impl> impl_;
};

}  // namespace domi

#define REGISTER_CUSTOM_OP(op_type)                                               \
  static const ::domi::OpRegistrationData OPSERVE_UNIQUE_NAME(opserve_adapter_) = \
      ::domi::OpRegistrationData(op_type)
