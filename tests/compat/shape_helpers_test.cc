// The helper headers that shape functions include.
#include "graph/utils/op_desc_utils.h"
#include "tests/support/scripted_op.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"
#include "util/util.h"
#include "utils/common_shape_fns.h"
#include "utils/op_attr.h"

namespace ge {

REG_OP(Resize)
    .INPUT(x, TensorType::ALL())
    .OPTIONAL_INPUT(mask, TensorType::ALL())
    .INPUT(size, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(Resize);

namespace {

using opserve::testing::F32;
using opserve::testing::I32;
using opserve::testing::IsInvalid;
using opserve::testing::Must;
using opserve::testing::Named;
using ::testing::ElementsAre;
using ::testing::Pair;
using Ints = std::vector<int64_t>;

TensorDesc Desc(const Ints& dims, DataType data_type = DT_FLOAT) {
  return TensorDesc(Shape(dims), FORMAT_ND, data_type);
}

op::Resize ResizeOf(const TensorDesc& x, const TensorDesc& size) {
  op::Resize op;
  op.update_input_desc_x(x);
  op.update_input_desc_size(size);
  return op;
}

absl::StatusOr<opserve::OpResult> RunResize(const opserve::ShapeFunction& infer,
                                            const opserve::Tensor& size) {
  return opserve::testing::RunScript({.declare = op::Resize::OpserveDeclare,
                                      .op_info = {{"subTypeOfInferShape", "2"}},
                                      .infer = infer},
                                     {"", {Named("x", F32({1}, {0})), Named("size", size)}});
}

TEST(OpDesc, GivesCopiesAndTakesThemBack) {
  const op::Resize op = ResizeOf(Desc({2, 3}), Desc({2}, DT_INT32));
  const OpDescPtr view = OpDescUtils::GetOpDescFromOperator(op);
  GeTensorDesc copy = view->GetInputDesc(0U);
  copy.SetShape(GeShape({6}));
  EXPECT_THAT(op.get_input_desc_x().GetShape().GetDims(), ElementsAre(2, 3));
  EXPECT_EQ(view->UpdateInputDesc(0U, copy), GRAPH_SUCCESS);
  EXPECT_THAT(op.get_input_desc_x().GetShape().GetDims(), ElementsAre(6));
  EXPECT_EQ(view->UpdateOutputDesc("absent", copy), GRAPH_FAILED);
}

TEST(ShapeHelpers, FillInWhatIsUnknown) {
  op::Resize op = ResizeOf(Desc({-1, 3}, DT_INT8), Desc({5, -1}));
  ASSERT_TRUE(TwoInOneOutDynamicInferNoBroadcast(op, "x", "size", {"y"}));
  EXPECT_THAT(op.get_output_desc_y().GetShape().GetDims(), ElementsAre(5, 3));
  EXPECT_EQ(op.get_output_desc_y().GetDataType(), DT_INT8);

  GeShape shape(UNKNOWN_RANK);
  EXPECT_EQ(WithRankShape(shape, 2, op), GRAPH_SUCCESS);
  EXPECT_THAT(shape.GetDims(), ElementsAre(-1, -1));
  EXPECT_EQ(WithRankShape(shape, 3, op), GRAPH_FAILED);

  op.update_input_desc_size(Desc({3}, DT_INT32));
  EXPECT_EQ(MakeShapeFromShapeTensor(op, "size", shape), GRAPH_SUCCESS);
  EXPECT_THAT(shape.GetDims(), ElementsAre(-1, -1, -1));
}

TEST(OpDesc, WritesThroughToTheOperatorAndSeesItsChanges) {
  op::Resize op = ResizeOf(Desc({2, 3}), Desc({2}, DT_INT32));
  // The reference must outlast both temporaries.
  GeShape& shape = OpDescUtils::GetOpDescFromOperator(op)->MutableOutputDesc(0)->MutableShape();
  shape.SetDimNum(2);
  shape.SetDim(1, 7);
  shape.AppendDim(4);
  EXPECT_THAT(op.get_output_desc_y().GetShape().GetDims(), ElementsAre(-1, 7, 4));

  const OpDescPtr view = OpDescUtils::GetOpDescFromOperator(op);
  const GeTensorDescPtr y = view->MutableOutputDesc("y");
  op.update_output_desc_y(Desc({5}));
  y->SetDataType(DT_BOOL);
  EXPECT_THAT(y->GetShape().GetDims(), ElementsAre(5));
  EXPECT_EQ(op.get_output_desc_y().GetDataType(), DT_BOOL);
  y->MutableShape() = view->MutableInputDesc(0)->GetShape();
  EXPECT_THAT(op.get_output_desc_y().GetShape().GetDims(), ElementsAre(2, 3));
  *y = *view->MutableInputDesc("size");
  EXPECT_EQ(op.get_output_desc_y().GetDataType(), DT_INT32);
}

TEST(OpDesc, CopiesAreIndependentAndAbsentPortsAreNull) {
  const op::Resize op = ResizeOf(Desc({2, 3}), Desc({2}));
  const OpDescPtr view = OpDescUtils::GetOpDescFromOperator(op);
  GeShape shape = view->MutableInputDesc(0)->MutableShape();
  GeTensorDesc desc = *view->MutableInputDesc(0);
  shape.SetDim(0, 8);
  desc.MutableShape().SetDim(1, 9);
  EXPECT_THAT(desc.GetShape().GetDims(), ElementsAre(2, 9));
  EXPECT_THAT(op.get_input_desc_x().GetShape().GetDims(), ElementsAre(2, 3));

  EXPECT_EQ(view->MutableInputDesc("mask"), nullptr);
  EXPECT_EQ(view->MutableInputDesc(3), nullptr);
  EXPECT_EQ(view->MutableOutputDesc("z"), nullptr);
  EXPECT_EQ(view->GetInputIndexByName("size"), 2);
  EXPECT_EQ(view->GetInputIndexByName("z"), -1);
  EXPECT_EQ(OpDescUtils::GetInputConstData(op, 2), nullptr);
}

TEST(ShapeHelpers, AShapeComesFromAnInputsValues) {
  const auto infer = [](Operator& op) {
    const std::vector<std::string> inputs = {"size"};
    PREPARE_DYNAMIC_SHAPE(inputs);
    Ints dims;
    CHECK(!ops::GetConstIntData(op, 2, dims),
          VECTOR_INFER_SHAPE_INNER_ERR_REPORT(TbeGetName(op), GetInputInvalidErrMsg("size")),
          return GRAPH_FAILED);
    OpDescUtils::GetOpDescFromOperator(op)->MutableOutputDesc(0)->SetShape(GeShape(dims));
    return GRAPH_SUCCESS;
  };
  EXPECT_EQ(TypeAndShape(Must(RunResize(infer, I32({2}, {4, 5}))).outputs[0]), "float32[4,5]");
  EXPECT_THAT(RunResize(infer, F32({1}, {4})), IsInvalid("size is missing or invalid"));
}

TEST(ShapeHelpers, ARefusalTellsTheClientWhy) {
  const auto is_one_size = [](Operator& op) {
    Shape unused;
    if (WithRankAtMost(op.GetInputDesc("size"), 1, unused, op) != GRAPH_SUCCESS)
      return GRAPH_FAILED;
    Tensor size;
    op.GetInputConstData("size", size);
    int64_t dim = 0;
    if (MakeDimForScalarInput(size, dim, op) != GRAPH_SUCCESS) return GRAPH_FAILED;
    return CheckInputDtypeSame(op, {"x", "size"}) ? GRAPH_SUCCESS : GRAPH_FAILED;
  };
  EXPECT_THAT(RunResize(is_one_size, I32({1, 1}, {4})),
              IsInvalid("shape [1, 1] has rank 2, but must have at most 1"));
  EXPECT_THAT(RunResize(is_one_size, I32({0}, {})), IsInvalid("a size must be one value"));
  EXPECT_THAT(RunResize(is_one_size, F32({}, {4})), IsInvalid("integers, but are DT_FLOAT"));
  EXPECT_THAT(RunResize(is_one_size, I32({}, {4})),
              IsInvalid("x is DT_FLOAT and size is DT_INT32"));
}

TEST(ShapeHelpers, AnAttributeIsFoundByNameOrDefaults) {
  const Operator op = Operator().SetAttr("axis", 3);
  int64_t value = 0;
  EXPECT_TRUE(ops::GetAttrValue(op, {5, "axis"}, value, 7));
  EXPECT_FALSE(ops::GetAttrValue(op, {0, "axes"}, value));
  EXPECT_EQ(value, 3);
  EXPECT_TRUE(ops::GetAttrValue(op, {0, "axes"}, value, 7));
  EXPECT_EQ(value, 7);
}

TEST(ShapeHelpers, ArithmeticCarriesUnknowns) {
  const Operator op;
  const Shape unknown(UNKNOWN_RANK);
  const Shape shape({2, -1, 4});
  Shape out;
  const auto dims = [&out](graphStatus status) {
    return status == GRAPH_SUCCESS ? to_string(out) : "refused";
  };
  EXPECT_EQ(dims(WithRank(Desc(UNKNOWN_RANK), 2, out, op)), "[-1, -1]");
  EXPECT_EQ(dims(WithRank(Desc({3}), 2, out, op)), "refused");
  EXPECT_EQ(dims(WithRankAtLeast(Desc(UNKNOWN_RANK), 2, out, "name")), "[-2]");
  EXPECT_EQ(dims(WithRankAtLeast(Desc({3}), 2, out, op)), "refused");
  EXPECT_EQ(dims(Merge(shape, Shape({-1, 3, 4}), out, op)), "[2, 3, 4]");
  EXPECT_EQ(dims(Merge(unknown, shape, out, op)), "[2, -1, 4]");
  EXPECT_EQ(dims(Merge(shape, Shape({2, 3, 5}), out, op)), "refused");
  EXPECT_EQ(dims(Merge(shape, Shape({2, 3}), out, op)), "refused");
  EXPECT_EQ(dims(Concatenate(shape, Shape({5}), out)), "[2, -1, 4, 5]");
  EXPECT_EQ(dims(Concatenate(shape, unknown, out)), "[-2]");
  EXPECT_EQ(dims(SubShape(shape, 0, -2, 1, out, op)), "[2]");
  EXPECT_EQ(dims(SubShape(shape, 0, INT64_MAX, 2, out, op)), "[2, 4]");
  EXPECT_EQ(dims(SubShape(shape, 0, -4, 1, out, op)), "refused");
  EXPECT_EQ(dims(ReplaceDim(shape, -1, 9, out, op)), "[2, -1, 9]");
  EXPECT_EQ(dims(ReplaceDim(shape, 3, 9, out, op)), "refused");

  GeTensorDesc::Ranges ranges;
  MakeUpShapeRange({2, -1}, ranges);
  EXPECT_THAT(ranges, ElementsAre(Pair(2, 2), Pair(0, -1)));
}

TEST(ShapeHelpers, ReadyMadeInferencesTakeNamesOrIndices) {
  op::Resize op = ResizeOf(Desc({2, 1}, DT_INT8), Desc({-1}, DT_BOOL));
  const auto y = [&op] {
    const TensorDesc desc = op.get_output_desc_y();
    return DTypeStr(desc.GetDataType()) + to_string(desc.GetShape());
  };
  bool is_dynamic = false;
  EXPECT_TRUE(InferShapeAndTypeTwoInOneOutBroadcast(op, 0, 2, 0, is_dynamic));
  EXPECT_TRUE(is_dynamic);
  EXPECT_EQ(y(), "DT_INT8[2, -1]");
  EXPECT_TRUE(OneInOneOutDynamicInfer(op, 2, {0}));
  EXPECT_EQ(y(), "DT_BOOL[-1]");
  EXPECT_EQ(UnchangedShape(op, "x", "y"), GRAPH_SUCCESS);
  EXPECT_EQ(y(), "DT_BOOL[2, 1]");
  EXPECT_TRUE(CheckInputDataType(op, "x", {DT_FLOAT, DT_INT8}));
  EXPECT_FALSE(CheckInputDataType(op, "size", {DT_FLOAT, DT_INT8}));

  const auto needs_known_shapes = [](const Operator& op) {
    DYNAMIC_SHAPE_NOT_SUPPORTED(op);
    return GRAPH_SUCCESS;
  };
  EXPECT_EQ(needs_known_shapes(op), GRAPH_FAILED);
  EXPECT_EQ(needs_known_shapes(ResizeOf(Desc({2}), Desc({}))), GRAPH_SUCCESS);
}

}  // namespace
}  // namespace ge
