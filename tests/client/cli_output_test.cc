// From results and prototypes to text and JSON.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "client/cli/input/json_input.h"
#include "client/cli/output/json_output.h"
#include "client/cli/output/text_output.h"
#include "core/text/element_text.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace opserve::cli {
namespace {

using ::opserve::testing::F32;
using ::opserve::testing::I32;
using ::opserve::testing::IsInvalid;
using ::opserve::testing::Must;
using ::opserve::testing::Named;
using ::opserve::testing::Values;
using ::opserve::testing::Zeros;

Tensor Counting(const Dims& shape) {
  std::vector<int32_t> values(*ElementCount(shape));
  std::iota(values.begin(), values.end(), 0);
  return Named("y", I32(shape, values));
}

TEST(ElementTextTest, EverySixteenBitFloatReadsBack) {
  for (const DType dtype : {DType::kFloat16, DType::kBfloat16}) {
    for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
      const Element element = LoadElement(dtype, reinterpret_cast<const std::byte*>(&bits));
      if (std::isnan(std::get<double>(element))) continue;
      const std::string text = ElementToString(element, dtype);
      uint32_t read = 0;
      ASSERT_TRUE(
          StoreElement(Must(ParseElement(text)), dtype, reinterpret_cast<std::byte*>(&read)).ok());
      ASSERT_EQ(read, bits) << text;
    }
  }
}

TEST(JsonOutputTest, FloatsReadBackEvenWhereRoundingTwiceDiffers) {
  const Tensor tensor = F32({2, 2}, {7.038531e-26F, -0.0F, -INFINITY, 1e-45F});
  const Tensor read = std::get<Tensor>(Must(ParseJsonValue(TensorToJson(tensor))));
  EXPECT_EQ(TypeAndShape(read), "float32[2,2]");
  EXPECT_EQ(Values<uint32_t>(read), Values<uint32_t>(tensor));
}

TEST(JsonOutputTest, AnEmptyTensorIsShortWhateverItsDims) {
  EXPECT_EQ(TensorToJson(Zeros(DType::kBool, {1000000000000, 0})),
            "{\"dtype\": \"bool\", \"shape\": [1000000000000, 0], \"data\": []}\n");
}

TEST(TextOutputTest, NestsAndAligns) {
  EXPECT_EQ(TensorToText(Counting({})), "y: int32[]\n0\n");
  EXPECT_EQ(TensorToText(Counting({2, 0})), "y: int32[2,0]\n[]\n");
  EXPECT_EQ(TensorToText(Counting({2, 2, 3})), R"(y: int32[2,2,3]
[[[ 0,  1,  2],
  [ 3,  4,  5]],

 [[ 6,  7,  8],
  [ 9, 10, 11]]]
)");
}

TEST(TextOutputTest, AbridgesLongTensors) {
  EXPECT_THAT(TensorToText(Counting({1000})), ::testing::HasSubstr("25, 26,\n 27, 28"));
  EXPECT_EQ(TensorToText(Counting({1001})), "y: int32[1001]\n[0, 1, 2, ..., 998, 999, 1000]\n");
  EXPECT_EQ(TensorToText(Counting({1000, 2})), R"(y: int32[1000,2]
[[   0,    1],
 [   2,    3],
 [   4,    5],
 ...,
 [1994, 1995],
 [1996, 1997],
 [1998, 1999]]
)");
  EXPECT_LT(std::ranges::count(TensorToText(Counting(Dims(18, 2))), ','), 1000);
}

Prototype Unusual() {
  Prototype prototype;
  prototype.op_type = "Odd";
  prototype.description = "Clears\x1b[2J.\nTwice\xff.";
  prototype.inputs = {{"x", PortKind::kDynamic, {DType::kInt8}},
                      {"bias", PortKind::kOptional, {DType::kFloat, DType::kBool}}};
  prototype.outputs = {{"y", PortKind::kDynamic, {DType::kInt8}}};
  prototype.attrs = {{"N", AttrType::kInt, std::nullopt},
                     {"scales", AttrType::kListFloat, std::vector<float>{0.1F, INFINITY}}};
  return prototype;
}

TEST(TextOutputTest, DescribesAPrototypeSafely) {
  EXPECT_EQ(PrototypeToText(Unusual()), R"(Odd
  Clears\x1b[2J.
  Twice\xff.

Inputs:
  x0, x1...        int8
  bias (optional)  float32, bool

Outputs:
  y0, y1...  int8

Attributes:
  N       Int, required
  scales  ListFloat, default [0.1, inf]
)");
}

TEST(JsonOutputTest, DescribesAPrototypeInStrictJson) {
  const std::string json = PrototypeToJson(Unusual());
  EXPECT_THAT(json, ::testing::HasSubstr(R"("Clears\u001b[2J.\nTwice\ufffd.")"));
  EXPECT_THAT(json, ::testing::HasSubstr(R"("required": false, "default": [0.1, "Infinity"])"));
}

TEST(OutputFilesTest, ChecksDynamicNames) {
  const auto plan = [](const std::string& argument) {
    return OutputFiles::Plan(Unusual(), {&argument, 1});
  };
  EXPECT_THAT(plan("y=/dev/null"), IsInvalid("the outputs are y0, y1..."));
  EXPECT_THAT(plan("/dev/null"), IsInvalid("needs NAME=PATH"));
  const std::vector<Tensor> outputs = {Named("y0", I32({}, {1}))};
  EXPECT_THAT(Must(plan("y7=/dev/null")).Save(outputs), IsInvalid("no such output"));
}

}  // namespace
}  // namespace opserve::cli
