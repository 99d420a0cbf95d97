// From arguments to a call, on prototypes that no built-in operator has.
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "client/cli/input/call_builder.h"
#include "client/cli/input/json_input.h"
#include "client/cli/input/value_reader.h"
#include "core/text/attr_text.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace opserve::cli {
namespace {

using ::opserve::testing::IsInvalid;
using ::opserve::testing::Must;
using ::opserve::testing::Values;
using ::testing::ElementsAre;
using enum DType;

using Pairs = std::vector<std::pair<std::string, std::string>>;

Tensor TensorOf(absl::StatusOr<Value> value) { return std::get<Tensor>(Must(std::move(value))); }

TEST(ReadValueTest, ReadsShapes) {
  for (const auto& [text, type] : Pairs{{"1:int8", "int8[]"},
                                        {" [ [1, 2,], [3, 4] ] : half ", "float16[2,2]"},
                                        {"[1,2,3,4]:int8[2,2]", "int8[2,2]"},
                                        {"[[],[]]:bool", "bool[2,0]"},
                                        {"[]:bool[0,3]", "bool[0,3]"},
                                        {"float32[-1,?,3]", "float32[?,?,3]"},
                                        {"float32[1..8, 2.., 3..3]", "float32[1..8,2..,3]"},
                                        {"DT_INT64[...]", "int64[...]"},
                                        {"int64", "int64[...]"},
                                        {"int64[]", "int64[]"}}) {
    EXPECT_EQ(TypeAndShape(TensorOf(ReadValue(text))), type) << text;
  }
}

TEST(ReadValueTest, ReadsNumbersExactly) {
  EXPECT_THAT(
      Values<int64_t>(TensorOf(ReadValue("[-9223372036854775808,+9007199254740993]:int64"))),
      ElementsAre(INT64_MIN, 9007199254740993));
  EXPECT_THAT(Values<uint64_t>(TensorOf(ReadValue("18446744073709551615:uint64"))),
              ElementsAre(UINT64_MAX));
  EXPECT_THAT(Values<float>(TensorOf(ReadValue("[1+2j,-3J,(1e-1 - 1e+1j),True]:complex64"))),
              ElementsAre(1, 2, 0, -3, 0.1F, -10, 1, 0));
}

TEST(ReadValueTest, NamesWhatIsWrong) {
  for (const auto& [text, cause] : Pairs{{"", "a value is missing"},
                                         {"[1,,2]", "at [1]: a value is missing"},
                                         {"[[1,2],[3,x]]", R"(at [1,1]: "x" is not a number)"},
                                         {"[1 2]", R"("1 2" is not a number)"},
                                         {"[[1][2]]", "a comma is missing"},
                                         {"[[1] 2]", "a comma is missing"},
                                         {"[1,", "never closed"},
                                         {"1,2", "a list is written [1,2,3]"},
                                         {"[[1,2],[3]]", "at [1]: the lists are ragged"},
                                         {"[1,[2]]", "ragged"},
                                         {"[[],1]", "ragged"},
                                         {std::string(100000, '['), "deeper than the rank limit"},
                                         {"18446744073709551616", "does not fit a 64-bit integer"},
                                         {"1e999", "not a number that float64 can hold"},
                                         {"256:uint8", "256 does not fit uint8"},
                                         {"1.5:int32", "1.5 does not fit int32"},
                                         {"[[1,2]]:int8[2,1]", "shape [1,2], not [2,1]"},
                                         {"[1]:int8[?]", "unknown dims"},
                                         {"flaot32[3]", R"("flaot32" is not a dtype)"},
                                         {"float32[x]", R"("x" is not a dim)"},
                                         {"float32[8..1]", "8..1"},
                                         {"float32[3", "must end with ]"},
                                         {"logits.npy", "put @ before its name"},
                                         {"@", "a file name must follow"}}) {
    EXPECT_THAT(ReadValue(text), IsInvalid(cause)) << text.substr(0, 40);
  }
}

TEST(JsonInputTest, ReadsATensorObject) {
  const Tensor tensor = TensorOf(ParseJsonValue(R"({"name": "a \" NaN", // It's a " mark.
      "dtype": "float32", "shape": [1, 3], "format": "nchw", "data": [-Infinity, "2", 0.5]})"));
  EXPECT_EQ(TypeAndShape(tensor), "float32[1,3]");
  EXPECT_EQ(tensor.format, Format::kNchw);
  EXPECT_THAT(Values<float>(tensor), ElementsAre(-INFINITY, 2, 0.5));
}

TEST(JsonInputTest, NamesWhatIsWrong) {
  for (const auto& [text, cause] :
       Pairs{{"\r\n", "empty"},
             {"[1,\n2 3]", "line 2"},
             {"[1] [2]", "invalid JSON"},
             {"[1, null]", "at [1]: null is not a number"},
             {"[{}]", "an object is not a number"},
             {std::string(100000, '[') + std::string(100000, ']'), "deeper than the rank limit"},
             {R"({"values": [1]})", R"(no "data")"},
             {R"({"data": [1], "shape": [2]})", "shape [1], not [2]"},
             {R"({"data": [1], "shape": 1})", "a list of sizes"},
             {R"({"data": [1], "dtype": 7})", "is not a dtype"},
             {R"({"outputs": [{}, {}]})", "2 outputs"}}) {
    EXPECT_THAT(ParseJsonValue(text), IsInvalid(cause)) << text.substr(0, 40);
  }
}

absl::StatusOr<Attr> ReadAttr(std::string_view text, AttrType type) {
  return ParseAttr(text, type, ParseTensorAttr);
}

TEST(ParseAttrTest, FollowsTheDeclaredType) {
  const struct {
    AttrType type;
    const char* text;
    const char* value;
  } cases[] = {
      {AttrType::kInt, "-3", "-3"},
      {AttrType::kFloat, "1", "1"},
      {AttrType::kBool, "True", "true"},
      {AttrType::kString, "[1,2]", R"("[1,2]")"},
      {AttrType::kType, "DT_INT64", "int64"},
      {AttrType::kTensor, "[1,2]", "int32[2]"},
      {AttrType::kListInt, "1", "[1]"},
      {AttrType::kListInt, "1,2", "[1, 2]"},
      {AttrType::kListInt, "[ ]", "[]"},
      {AttrType::kListFloat, "[0.5, 2]", "[0.5, 2]"},
      {AttrType::kListBool, "1,false", "[true, false]"},
      {AttrType::kListString, R"([a, "b c", '1'])", R"(["a", "b c", "1"])"},
      {AttrType::kListType, "half,bool", "[float16, bool]"},
      {AttrType::kListTensor, "[1,2]:int8,0.5", "[int8[2], float32[]]"},
      {AttrType::kListListInt, "[[1,2],[],[3]]", "[[1, 2], [], [3]]"},
      {AttrType::kListListInt, "[1,2],[3]", "[[1, 2], [3]]"},
  };
  for (const auto& [type, text, value] : cases) {
    const Attr attr = Must(ReadAttr(text, type));
    EXPECT_EQ(TypeOf(attr), type) << text;
    EXPECT_EQ(AttrToString(attr), value) << text;
  }
}

TEST(ParseAttrTest, RefusesOtherTypes) {
  EXPECT_THAT(ReadAttr("1.5", AttrType::kInt), IsInvalid("does not fit int64"));
  EXPECT_THAT(ReadAttr("1e60", AttrType::kFloat), IsInvalid("does not fit float32"));
  EXPECT_THAT(ReadAttr("2", AttrType::kBool), IsInvalid("neither true nor false"));
  EXPECT_THAT(ReadAttr("1,,2", AttrType::kListInt), IsInvalid("not a number"));
  EXPECT_THAT(ReadAttr("[1,2]", AttrType::kListListInt), IsInvalid("not a list"));
}

// The dtypes that `inputs` get on ports that accept the given ones.
std::string Chosen(const std::vector<DTypeSet>& ports, const std::vector<std::string>& inputs) {
  Prototype prototype;
  for (const DTypeSet dtypes : ports) {
    prototype.inputs.push_back(
        {.name = "x" + std::to_string(prototype.inputs.size()), .dtypes = dtypes});
  }
  const absl::StatusOr<OpCall> call = BuildCall(prototype, {.inputs = inputs});
  if (!call.ok()) return std::string(call.status().message());
  return absl::StrJoin(call->inputs, " ", [](std::string* out, const Tensor& input) {
    *out += DTypeName(input.dtype);
  });
}

const DTypeSet kAny = DTypeSet::All();
constexpr DTypeSet kFloats = {kFloat16, kFloat, kDouble};
constexpr DTypeSet kIndices = {kInt32, kInt64};

TEST(DTypeChoiceTest, TakesTheUsualDTypeOfTheNotation) {
  EXPECT_EQ(Chosen({kAny}, {"true"}), "bool");
  EXPECT_EQ(Chosen({kAny}, {"[1,true]"}), "int32");
  EXPECT_EQ(Chosen({kAny}, {"[1,2.0]"}), "float32");
  EXPECT_EQ(Chosen({kAny}, {"[1,2j]"}), "complex64");
  EXPECT_EQ(Chosen({kAny}, {"[]"}), "float32");
}

TEST(DTypeChoiceTest, WidensToHoldTheValues) {
  EXPECT_EQ(Chosen({kAny}, {"2147483648"}), "int64");
  EXPECT_EQ(Chosen({kAny}, {"9223372036854775808"}), "uint64");
  EXPECT_EQ(Chosen({kAny}, {"1e60"}), "float64");
  EXPECT_EQ(Chosen({kAny}, {"1e-60"}), "float64");
  EXPECT_THAT(Chosen({kAny}, {"[-1,9223372036854775808]"}), ::testing::HasSubstr("does not fit"));
}

TEST(DTypeChoiceTest, KeepsToThePort) {
  EXPECT_EQ(Chosen({kFloats}, {"1"}), "float32");
  EXPECT_EQ(Chosen({{kFloat16}}, {"1"}), "float16");
  EXPECT_EQ(Chosen({{kBool}}, {"[0,1]"}), "bool");
  EXPECT_EQ(Chosen({kIndices}, {"[]"}), "int32");
  EXPECT_EQ(Chosen({kIndices}, {"2.5"}), R"(input "x0": 2.5 does not fit int32)");
}

TEST(DTypeChoiceTest, FollowsTheOtherInputs) {
  EXPECT_EQ(Chosen({kAny, kAny}, {"1", "2:float16"}), "float16 float16");
  EXPECT_EQ(Chosen({kAny, kAny}, {"1", "0.5"}), "float32 float32");
  EXPECT_EQ(Chosen({kAny, kAny}, {"1:uint8", "-1"}), R"(input "x1": -1 does not fit uint8)");
  EXPECT_EQ(Chosen({kAny, kFloats}, {"float16[?]", "1"}), "float16 float16");
  EXPECT_EQ(Chosen({kAny, kIndices}, {"0.5", "1"}), "float32 int32");
  EXPECT_EQ(Chosen({kAny, kIndices}, {"0.5", "1:int64"}), "float32 int64");
}

TEST(BuildCallTest, NamesDynamicInputsAndDeclaresOutputs) {
  Prototype prototype;
  prototype.inputs = {{.name = "x", .kind = PortKind::kDynamic, .dtypes = kAny}};
  const OpCall call = Must(BuildCall(
      prototype,
      {.inputs = {"1", "2"}, .formats = {"x1=NHWC"}, .declared_outputs = {"y0=int8[?,2]"}}));
  ASSERT_EQ(call.inputs.size(), 2);
  EXPECT_EQ(call.inputs[0].format, Format::kNd);
  EXPECT_EQ(call.inputs[1].format, Format::kNhwc);
  ASSERT_EQ(call.outputs.size(), 1);
  EXPECT_EQ(call.outputs[0].name, "y0");
  EXPECT_EQ(TypeAndShape(call.outputs[0]), "int8[?,2]");
}

}  // namespace
}  // namespace opserve::cli
