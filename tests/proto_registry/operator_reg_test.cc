// The prototype API: its macros and classes.
#include "graph/operator_reg.h"

#include "proto_registry/port_types.h"
#include "tests/support/scripted_op.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace ge {

// clang-format off
REG_OP(Everything)
    .INPUT(x, TensorType({DT_FLOAT, DT_INT32}))
    .OPTIONAL_INPUT(else, TensorType::IndexNumberType())
    .DYNAMIC_INPUT(many, TensorType{(this does not compile. DT_BOOL)})
    .OUTPUT(x, TensorType({DT_FLOAT}))
    .DYNAMIC_OUTPUT(parts, TensorType::ALL())
    .GRAPH(body)
    .REQUIRED_ATTR(needed, Int)
    .ATTR(dtype_as_int, Int, DT_INT32)
    .ATTR(flag, Bool, 1)  // NOLINT(modernize-use-bool-literals)
    .ATTR(ratio, Float, 0.5)
    .ATTR(mode, String, "edge")
    .ATTR(type, Type, DT_INT64)
    .ATTR(value, Tensor, Tensor())
    .ATTR(none, ListInt, {})
    .ATTR(shape, ListInt, ge::UNKNOWN_SHAPE)
    .ATTR(scales, ListFloat, {1.0, 2})
    .ATTR(flags, ListBool, {true, false})
    .ATTR(words, ListString, {"a", "b"})
    .ATTR(types, ListType, {DT_BOOL})
    .ATTR(tensors, ListTensor, {})
    .ATTR(pads, ListListInt, {{1, 2}, {3}})
    .OP_END_FACTORY_REG(Everything)

// Its class hides ge::Shape from later ones.
REG_OP(Shape)
    .INPUT(x1, TensorType::ALL())
    .INPUT(x2, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(Shape)
// clang-format on

}  // namespace ge

namespace opserve::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;
using Ints = std::vector<int64_t>;

ge::TensorDesc Desc(const Ints& dims, ge::DataType dtype = ge::DT_FLOAT) {
  return ge::TensorDesc(ge::Shape(dims), ge::FORMAT_ND, dtype);
}

TEST(RegOp, DeclaresPortsAndDefaults) {
  const auto registry = Must(RegisterScript({.declare = ge::op::Everything::OpserveDeclare}));
  const Prototype& prototype = Must(registry->Find("Everything"))->prototype();
  std::vector<std::string> ports;
  for (const auto* side : {&prototype.inputs, &prototype.outputs}) {
    for (const Port& port : *side) {
      ports.push_back(port.name + " ?*"[static_cast<int>(port.kind)] +
                      port.dtypes.ToString().substr(0, 14));
    }
  }
  EXPECT_THAT(ports, ElementsAre("x float32, int32", "else?int32, int64", "many*bool", "x float32",
                                 "parts*float16, bfloa"));
  std::vector<std::string> attrs;
  attrs.reserve(prototype.attrs.size());
  for (const AttrSpec& attr : prototype.attrs) {
    attrs.push_back(std::string(AttrTypeName(attr.type)) + " " +
                    (attr.default_value ? AttrToString(*attr.default_value) : "required"));
  }
  EXPECT_THAT(attrs,
              ElementsAre("Int required", "Int 3", "Bool true", "Float 0.5", "String \"edge\"",
                          "Type int64", "Tensor float32[0]", "ListInt []", "ListInt [-1]",
                          "ListFloat [1, 2]", "ListBool [true, false]", "ListString [\"a\", \"b\"]",
                          "ListType [bool]", "ListTensor []", "ListListInt [[1, 2], [3]]"));
}

TEST(RegOp, GeneratesPortAccessors) {
  ge::op::Everything op("mine");
  EXPECT_EQ(op.GetName(), "mine");
  EXPECT_EQ(op.GetOpType(), "Everything");
  EXPECT_EQ(op.name_in_else(), "else");
  EXPECT_EQ(op.name_out_x(), "x");
  EXPECT_EQ(op.get_input_desc_else().GetFormat(), ge::FORMAT_RESERVED);
  EXPECT_EQ(op.get_output_desc_x().GetShape().GetDims(), ge::UNKNOWN_RANK);

  ge::op::Everything copy = op;
  copy.create_dynamic_input_many(2).create_dynamic_output_parts(1);
  EXPECT_EQ(copy.update_output_desc_x(Desc({4})), ge::GRAPH_SUCCESS);
  EXPECT_EQ(copy.update_input_desc_x(Desc({2, 3})), ge::GRAPH_SUCCESS);
  EXPECT_EQ(copy.update_dynamic_input_desc_many(1, Desc({5})), ge::GRAPH_SUCCESS);
  EXPECT_EQ(copy.update_dynamic_input_desc_many(2, Desc({5})), ge::GRAPH_FAILED);
  EXPECT_EQ(copy.update_dynamic_output_desc_parts(0, Desc({6})), ge::GRAPH_SUCCESS);
  EXPECT_EQ(op.GetInputsSize(), 3);
  EXPECT_EQ(op.GetDynamicInputNum("many"), 2);
  EXPECT_EQ(op.get_input_desc_x().GetShape().GetDims(), Ints({2, 3}));
  EXPECT_EQ(op.get_dynamic_input_desc_many(1).GetShape().GetDim(0), 5);
  EXPECT_EQ(op.GetInputDescByName("many1").GetShape().GetDim(0), 5);
  EXPECT_EQ(op.get_dynamic_output_desc_parts(0).GetShape().GetDim(0), 6);

  ge::op::Everything next;
  next.create_dynamic_input_many(1).set_input_x(op).set_dynamic_input_many(0, op, "parts0");
  EXPECT_EQ(next.GetInputDesc(0).GetShape().GetDim(0), 4);
  EXPECT_EQ(next.GetDynamicInputDesc("many", 0).GetShape().GetDim(0), 6);
  ge::TensorDesc desc;
  EXPECT_EQ(next.TryGetInputDesc("else", desc), ge::GRAPH_FAILED);
  EXPECT_EQ(next.UpdateOutputDesc("nope", desc), ge::GRAPH_FAILED);
  EXPECT_EQ(next.GetInputDesc("nope").GetDataType(), ge::DT_FLOAT);
}

TEST(RegOp, GeneratesAttrAccessors) {
  ge::op::Everything op;
  EXPECT_EQ(op.name_attr_mode(), "mode");
  EXPECT_EQ(op.get_attr_type(), ge::DT_INT64);
  EXPECT_THAT(op.get_attr_pads(), ElementsAre(Ints{1, 2}, Ints{3}));
  ge::AscendString mode;
  EXPECT_EQ(op.get_attr_mode(mode), ge::GRAPH_SUCCESS);
  EXPECT_STREQ(mode.GetString(), "edge");

  int32_t narrow = 9;
  float wrong_type = 9;
  std::vector<uint32_t> unsigned_list;
  EXPECT_EQ(op.GetAttr("needed", narrow), ge::GRAPH_FAILED);
  op.set_attr_needed(int64_t{1} << 40).set_attr_words({"c"});
  EXPECT_EQ(op.get_attr_needed(), int64_t{1} << 40);
  EXPECT_THAT(op.get_attr_words(), ElementsAre("c"));
  EXPECT_EQ(op.GetAttr("needed", narrow), ge::GRAPH_FAILED);
  EXPECT_EQ(op.GetAttr("needed", wrong_type), ge::GRAPH_FAILED);
  EXPECT_EQ(op.GetAttr("shape", unsigned_list), ge::GRAPH_FAILED);
  EXPECT_EQ(op.GetAttr("dtype_as_int", narrow), ge::GRAPH_SUCCESS);
  EXPECT_EQ(narrow, 3);
}

TEST(GeShape, KeepsTheApisQuirks) {
  EXPECT_EQ(ge::Shape().GetShapeSize(), 0);
  EXPECT_EQ(ge::Shape({2, -1}).GetShapeSize(), -1);
  EXPECT_EQ(ge::Shape(ge::UNKNOWN_RANK).GetDimNum(), 0);
  const ge::Shape shape({2, 3});
  ge::Shape copy = shape;
  EXPECT_EQ(copy.SetDim(1, 5), ge::GRAPH_SUCCESS);
  EXPECT_EQ(copy.SetDim(2, 5), ge::GRAPH_FAILED);
  EXPECT_EQ(shape.GetShapeSize(), 10);
  EXPECT_EQ(shape.GetDim(2), 0);
}

TEST(GeTensorDesc, KeepsRangesAndOriginsThroughAnOperator) {
  ge::TensorDesc desc = Desc({-1, 3});
  EXPECT_EQ(desc.GetOriginShape().GetDims(), Ints({-1, 3}));
  desc.SetOriginShape(ge::Shape({7, 1}));
  desc.SetOriginFormat(ge::FORMAT_NHWC);
  desc.SetShapeRange({{1, 8}, {3, 3}});
  ge::op::Probe op;
  op.update_output_desc_y(desc);
  op.get_output_desc_y().SetDataType(ge::DT_BOOL);  // A copy.
  std::vector<std::pair<int64_t, int64_t>> ranges;
  op.get_output_desc_y().GetShapeRange(ranges);
  EXPECT_THAT(ranges, ElementsAre(Pair(1, 8), Pair(3, 3)));
  EXPECT_EQ(op.get_output_desc_y().GetDataType(), ge::DT_FLOAT);
  EXPECT_EQ(op.get_output_desc_y().GetOriginShape().GetDim(0), 7);
  EXPECT_EQ(op.get_output_desc_y().GetOriginFormat(), ge::FORMAT_NHWC);
}

TEST(PortTypes, NamedSetsHaveTheirMembers) {
  const std::pair<const char*, size_t> sizes[] = {
      {"IndexNumberType()", 2},  {"SignedDataType()", 4},
      {"UnsignedDataType()", 4}, {"IntegerDataType()", 8},
      {"FloatingDataType()", 3}, {"FLOAT()", 3},
      {"ComplexDataType()", 2},  {"QuantifiedType()", 5},
      {"UnaryDataType()", 6},    {"RealNumberType()", 12},
      {"NumberType()", 17},      {"BasicType()", 19},
      {"OrdinaryType()", 15},    {"ALL()", 20}};
  for (const auto& [set, size] : sizes) {
    EXPECT_EQ(ParsePortTypes(std::string("TensorType::") + set).ToVector().size(), size) << set;
  }
  EXPECT_FALSE(ge::TensorType::BasicType().Contains(ge::DT_BOOL));
  EXPECT_TRUE(ge::TensorType({ge::TensorType::FLOAT(), ge::DT_STRING}).Contains(ge::DT_BF16));
}

TEST(PortTypes, ForgivesWhatRealPrototypesHold) {
  const std::pair<const char*, const char*> readings[] = {
      {"TensorType{(DT_FLOAT32. DT_HALF)}", "float16, float32"},
      {"TensorType({DI_UINT16 DT_COMPLEXT64})", "uint16, complex64"},
      {"TensorType({float, int32, BOOL})", "float32, int32, bool"},
      {"TensorType({IndexNumberType(), DT_STRING, DA_INT4})", "int32, int64"},
      {"TensorType(DT_RESOURSE)", ""}};
  for (const auto& [text, want] : readings)
    EXPECT_EQ(ParsePortTypes(text).ToString(), want) << text;
  EXPECT_EQ(ParsePortTypes("TensorType::REALNUMBERTYPE()"), ParsePortTypes("RealNumberType"));
  EXPECT_EQ(ParsePortTypes("ListInt"), DTypeSet::All());
}

TEST(ShapeFunctions, BroadcastCarriesUnknownsAndRanges) {
  const ScriptedEngine scripted(
      {.declare = ge::op::Shape::OpserveDeclare, .infer = BROADCAST_INFER("x1", "x2", "y")});
  const auto infer = [&](const Dims& a, const Dims& b, const std::vector<DimRange>& a_ranges = {}) {
    const auto outputs =
        scripted.engine.Infer({"Shape",
                               {{.dtype = DType::kInt8, .shape = a, .ranges = a_ranges},
                                {.dtype = DType::kInt8, .shape = b}}});
    return outputs.ok() ? TypeAndShape(outputs->front()) : std::string(outputs.status().message());
  };
  EXPECT_EQ(infer({2, 1}, {0}), "int8[2,0]");
  EXPECT_EQ(infer({}, {}), "int8[]");
  EXPECT_EQ(infer({-1, -1, -1}, {4, 1, -1}), "int8[4,?,?]");
  EXPECT_EQ(infer({-2}, {4}), "int8[...]");
  EXPECT_EQ(infer({-1, -1}, {1, -1}, {{1, 8}, {2, 5}}), "int8[1..8,2..5]");
  EXPECT_THAT(infer({-1}, {9}, {{2, 5}}), ::testing::HasSubstr("cannot broadcast"));
  EXPECT_THAT(infer({2, 3}, {4}),
              ::testing::StartsWith("Shape: cannot broadcast x1 [2,3] with x2 [4]"));
}

TEST(GuideStyleSource, RegistersAndRuns) {
  WorkerPool pool(2);
  const Engine engine(Must(BuiltInRegistry()), pool, HeapAllocator());
  const Tensor one_and_three = MakeTensor<uint16_t>(DType::kFloat16, {2}, {0x3C00, 0x4200});
  EXPECT_THAT(Values<uint16_t>(Must(engine.Run({"HalfScale", {one_and_three}})).outputs[0]),
              ElementsAre(0x4000, 0x4600));
  EXPECT_THAT(engine.Run({"HalfScale", {one_and_three}, {{"factor", 0.0F}}}),
              IsInvalid("HalfScale: factor must not be 0.0"));
  EXPECT_EQ(Must(engine.registry().Find("HalfScale"))->prototype().Summary(), "Scales.");
}

TEST(Registration, RefusesBadOpInfoAndAKernelWithoutAPrototype) {
  EXPECT_THAT(RegisterScript({.op_info = {{"opInfo.flagSupportBlockDim", "maybe"}}}),
              IsInvalid("Probe: op info flagSupportBlockDim: \"maybe\" is not True or False"));
  EXPECT_THAT(RegisterScript({.op_info = {{"subTypeOfInferShape", "5"}}}),
              IsInvalid("from 1 to 4"));
  RegisterKernel("Orphan", nullptr);
  EXPECT_THAT(TakeRegisteredOps(OpOrigin::kPlugin), IsInvalid("\"Orphan\" has no prototype"));
}

}  // namespace
}  // namespace opserve::testing
