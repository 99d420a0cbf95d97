// The rarer things that real prototypes hold.
#include "proto_registry/registrations.h"
#include "register/infer_axis_slice_registry.h"
#include "register/op_impl_registry.h"
#include "tests/support/scripted_op.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace ge {

REG_OP(Rare)
    .INPUT(x, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(blob, Bytes, {0, 255})
    .ATTR(label, AscendString, "edge")
    .ATTR(labels, ListAscendString, {"a", "b"})
    .REQUIRED_ATTR(options, NamedAttrs)
    .ATTR(more_options, ListNamedAttrs, {})
    .OP_END_FACTORY_REG(Rare);

// The call in RareAttributesReachTheKernel would fail if one of these ran.
IMPLEMT_INFERFORMAT_FUNC(Rare, RareFormat) { return GRAPH_FAILED; }
INFER_FORMAT_FUNC_REG(Rare, RareFormat);
IMPL_INFER_VALUE_RANGE_FUNC(Rare, RareValueRange) { return GRAPH_FAILED; }
INFER_VALUE_RANGE_CUSTOM_FUNC_REG(Rare, INPUT_HAS_VALUE_RANGE, RareValueRange);
INFER_VALUE_RANGE_DEFAULT_REG(Rare);
IMPLEMT_COMMON_INFER_AXIS_TYPE_INFO(RareAxes) { return AHelperOfTheGraphCompiler(op, axis_type); }
INFER_AXIS_TYPE_INFO_REG(Rare, RareAxes);

}  // namespace ge

namespace opserve::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Key;

TEST(Prototypes, RareAttributesReachTheKernel) {
  const auto compute = [](KernelContext& ctx) {
    EXPECT_EQ(ctx.GetAttr("blob")->GetString(), std::string("\0\xFF", 2));
    EXPECT_EQ(ctx.GetAttr("label")->GetString(), "edge");
    EXPECT_THAT(ctx.GetAttr("labels")->GetListString(), ElementsAre("a", "b"));
    EXPECT_EQ(ctx.GetAttr("options"), nullptr);
    return 0;
  };
  EXPECT_THAT(RunScript({.declare = ge::op::Rare::OpserveDeclare, .compute = compute}), IsOk());
}

TEST(Prototypes, RareAttributesHaveAccessors) {
  ge::op::Rare op;
  EXPECT_THAT(op.get_attr_blob(), ElementsAre(0, 255));
  EXPECT_THAT(op.set_attr_blob({9}).get_attr_blob(), ElementsAre(9));
  EXPECT_STREQ(op.set_attr_label("wrap").get_attr_label().GetString(), "wrap");
  ge::NamedAttrs options;
  EXPECT_EQ(op.get_attr_options(options), ge::GRAPH_FAILED);
}

TEST(Prototypes, AnIntMayHoldADataType) {
  ge::Operator op;
  ge::DataType dtype = ge::DT_UNDEFINED;
  EXPECT_EQ(op.SetAttr("dtype", 11).GetAttr("dtype", dtype), ge::GRAPH_SUCCESS);
  EXPECT_EQ(op.SetAttr("dtype", -1).GetAttr("dtype", dtype), ge::GRAPH_FAILED);
  EXPECT_EQ(op.SetAttr("dtype", 99).GetAttr("dtype", dtype), ge::GRAPH_FAILED);
  EXPECT_EQ(dtype, ge::DT_DOUBLE);
}

TEST(Prototypes, OneNamedCustXAlsoServesAKernelNamedX) {
  Must(TakeRegisteredPrototypes());
  RegisterPrototype([](ge::OpDeclaration& declaration) { declaration.Begin("CustGlu"); });
  RegisterPrototype([](ge::OpDeclaration& declaration) { declaration.Begin("CustEye"); });
  RegisterPrototype([](ge::OpDeclaration& declaration) { declaration.Begin("Eye"); });
  RegisterPrototype([](ge::OpDeclaration& declaration) { declaration.Begin("Custom"); });
  RegisterShapeFunction("CustGlu", Infers({}));
  RegisterShapeFunction("CustEye", Infers({}));
  RegisteredPrototypes taken = Must(TakeRegisteredPrototypes());
  EXPECT_THAT(taken,
              ElementsAre(Key("CustEye"), Key("CustGlu"), Key("Custom"), Key("Eye"), Key("Glu")));
  EXPECT_EQ(taken["Glu"].prototype.op_type, "Glu");
  EXPECT_TRUE(taken["Glu"].shape_function);
  EXPECT_FALSE(taken["Eye"].shape_function);
}

}  // namespace
}  // namespace opserve::testing
