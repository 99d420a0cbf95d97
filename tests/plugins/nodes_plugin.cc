// Operators and adapters for the nodes of models, and operators without a shape function.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <numeric>
#include <sstream>

#include "array_ops.h"
#include "json.hpp"
#include "register/register.h"
#include "test_op.h"

namespace ge {

REG_OP(Affine)
    .INPUT(x, DT_FLOAT)
    .OUTPUT(y, DT_FLOAT)
    .ATTR(factor, Float, 1)
    .ATTR(negates, Bool, false)
    .ATTR(dtype, Type, DT_FLOAT)
    .OP_END_FACTORY_REG(Affine);
OPSERVE_OP_INFO(Affine).Outputs("like x as dtype");
KERNEL(Affine) {
  const float factor = ctx.GetAttr("factor")->GetFloat();
  return Floats(ctx).Scale(ctx.GetAttr("negates")->GetBool() ? -factor : factor);
}

// The sum of all in `plus`, less that of all in `minus`.
REG_OP(Balance)
    .DYNAMIC_INPUT(plus, DT_FLOAT)
    .DYNAMIC_INPUT(minus, DT_FLOAT)
    .OUTPUT(y, DT_FLOAT)
    .REQUIRED_ATTR(plus_count, Int)
    .OP_END_FACTORY_REG(Balance);
OPSERVE_OP_INFO(Balance).Outputs("scalar");
KERNEL(Balance) {
  for (uint32_t i = 0; i < ctx.GetInputsSize(); ++i) {
    const float term = *static_cast<float*>(ctx.Input(i)->GetData());
    *Floats(ctx).y += i < ctx.GetAttr("plus_count")->GetInt() ? term : -term;
  }
  return 0;
}

// y = table[x]. It then spoils that element, and tells whether the table is a mapped constant.
REG_OP(LookUp)
    .INPUT(x, DT_FLOAT)
    .INPUT(table, DT_FLOAT)
    .OUTPUT(y, DT_FLOAT)
    .OUTPUT(is_mapped, DT_BOOL)
    .OUTPUT(spoilt, DT_FLOAT)
    .ATTR(spoils, Bool, false)
    .OP_END_FACTORY_REG(LookUp);
OPSERVE_OP_INFO(LookUp).Outputs("like x, scalar, like table");
KERNEL(LookUp) {
  const Floats f(ctx);
  auto* const table = static_cast<float*>(ctx.Input(1)->GetData());
  for (int64_t i = 0; i < f.count; ++i) {
    f.y[i] = table[static_cast<int>(f.x[i])];
    if (ctx.GetAttr("spoils")->GetBool()) table[static_cast<int>(f.x[i])] = -1;
  }
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const bool starts_there = std::stoull(line, nullptr, 16) == reinterpret_cast<uintptr_t>(table);
    if (starts_there && line.find("opserve-constant") != std::string::npos) {
      *static_cast<bool*>(ctx.Output(1)->GetData()) = true;
    }
  }
  return opserve::ShareInputAsOutput(ctx, 1, 2) ? 0 : 1;
}

// Its shape function gives one more element each time, which its kernel must get.
int64_t growing_length = 0;
REG_OP(Growing).INPUT(x, DT_FLOAT).OUTPUT(y, DT_FLOAT).OP_END_FACTORY_REG(Growing);
IMPLEMT_INFERFUNC(Growing, GrowingInferShape) {
  return op.update_output_desc_y(TensorDesc(Shape({++growing_length})));
}
INFER_FUNC_REG(Growing, GrowingInferShape);
KERNEL(Growing) {
  std::fill_n(Floats(ctx).y, growing_length, growing_length);
  return 0;
}

// It leaves zeros, whatever op info says of its outputs.
REG_OP(Bare)
    .INPUT(a, TensorType({DT_FLOAT, DT_INT32}))
    .INPUT(b, TensorType({DT_FLOAT, DT_INT32}))
    .OPTIONAL_INPUT(c, DT_FLOAT)
    .OUTPUT(y, TensorType({DT_FLOAT, DT_INT32, DT_BOOL}))
    .OUTPUT(z, TensorType({DT_FLOAT, DT_INT32, DT_BOOL}))
    .ATTR(out_type, Type, DT_BOOL)
    .OP_END_FACTORY_REG(Bare);
KERNEL(Bare) { return ctx.GetOutputsSize() == 2 ? 0 : 1; }

}  // namespace ge

namespace domi {
namespace {

Status ReadAlpha(const ge::Operator& source, ge::Operator& target) {
  ge::AscendString text;
  if (source.GetAttr("attribute", text) != ge::GRAPH_SUCCESS) return FAILED;
  const nlohmann::json node = nlohmann::json::parse(text.GetString());
  for (const nlohmann::json& attribute : node["attribute"]) {
    if (attribute["name"] == "alpha" && attribute["type"] == 1) {
      target.SetAttr("factor", std::stof(attribute["f"].get<std::string>()));
    } else if (attribute["name"] == "signs") {
      target.SetAttr("negates", attribute["ints"][1] < 0 ? 1 : 0);
    } else if (attribute.value("s", "") == "abort") {
      std::abort();
    } else if (attribute.value("s", "") == "throw") {
      target.SetAttr("factor", attribute.at("absent").get<float>());
    } else {
      OP_LOGE("", "no use for %s", attribute["name"].get<std::string>());
      return FAILED;
    }
  }
  return SUCCESS;
}

Status SizeBothPorts(const ge::Operator& source, ge::Operator& target) {
  return AutoMappingByOpFnDynamic(source, target,
                                  {DynamicInputOutputInfo(kInput, "plus", 4, "plus_count", 10),
                                   DynamicInputOutputInfo(kInput, "minus", 5, "M", 1)});
}

// (second - first) * factor + 1, and that difference.
Status MakeGraph(const ge::Operator& node, ge::Graph& graph) {
  float factor = 0;
  if (node.GetAttr("factor", factor) != ge::GRAPH_SUCCESS) return FAILED;
  const float one = 1;
  const auto first = ge::op::Data().set_attr_index(0);
  const auto second = ge::op::Data().set_attr_index(1);
  const auto difference = ge::op::Sub().set_input_x1(second).set_input_x2(first);
  const auto sum = ge::op::Add()
                       .set_input_x1_by_name(
                           ge::op::Affine().set_input_x(difference).set_attr_factor(factor), "y")
                       .set_input_x2(ge::op::Const().set_attr_value(ge::Tensor(
                           ge::TensorDesc(), reinterpret_cast<const uint8_t*>(&one), sizeof(one))));
  graph.SetInputs({second, first}).SetOutputs({sum, difference});
  return SUCCESS;
}

}  // namespace

REGISTER_CUSTOM_OP("Affine")
    .FrameworkType(ONNX)
    .OriginOpType({ge::AscendString("own::1::Amplify"), ge::AscendString("ai.onnx::19::Elu")})
    .ParseParamsByOperatorFn(ReadAlpha)
    .ImplyType(ImplyType::AI_CPU);
REGISTER_CUSTOM_OP("Affine")
    .FrameworkType(TENSORFLOW)
    .OriginOpType("Softsign")
    .ParseParamsByOperatorFn(AutoMappingByOpFn);
REGISTER_CUSTOM_OP("Affine").FrameworkType(CAFFE).OriginOpType("FromCaffe");
REGISTER_CUSTOM_OP("Neg").FrameworkType(ONNX).OriginOpType("own::1::Minus");
REGISTER_CUSTOM_OP("Neg").FrameworkType(ONNX).OriginOpType("own::2::Newer");
REGISTER_CUSTOM_OP("OnlyOnDevice").FrameworkType(ONNX).OriginOpType("ai.onnx::21::Abs");
REGISTER_CUSTOM_OP("Balance")
    .FrameworkType(TENSORFLOW)
    .OriginOpType("Balance")
    .ParseParamsByOperatorFn(SizeBothPorts);
REGISTER_CUSTOM_OP("PartitionedCall")
    .FrameworkType(ONNX)
    .OriginOpType("own::1::Compound")
    .ParseOpToGraphFn(MakeGraph);

}  // namespace domi
