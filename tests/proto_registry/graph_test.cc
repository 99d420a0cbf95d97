// Graphs from prototypes, as the server reads them back.
#include <gmock/gmock.h>

#include <cfloat>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "all_ops.h"
#include "google/protobuf/util/json_util.h"
#include "opserve/v1/op_service.pb.h"

namespace ge {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class GraphFromPrototypes : public ::testing::Test {
 protected:
  GraphFromPrototypes() {
    std::filesystem::create_directories(folder_);
    x_.update_input_desc_x(TensorDesc(Shape({-1, 4}), FORMAT_NCHW, DT_INT32));
  }
  ~GraphFromPrototypes() override { std::filesystem::remove_all(folder_); }

  opserve::v1::GraphFile Saved(const Graph& graph) const {
    EXPECT_EQ(graph.SaveToFile(folder_ / "g.json"), GRAPH_SUCCESS);
    std::ifstream file(folder_ / "g.json");
    opserve::v1::GraphFile read;
    const std::string text(std::istreambuf_iterator<char>(file), {});
    EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(text, &read).ok()) << text;
    return read;
  }

  std::string Refusal(const Operator& output, const std::string& name = "g.json") const {
    ::testing::internal::CaptureStderr();
    EXPECT_EQ(Graph().SetInputs({x_}).SetOutputs({output}).SaveToFile(folder_ / name),
              GRAPH_FAILED);
    EXPECT_TRUE(std::filesystem::is_empty(folder_));
    return ::testing::internal::GetCapturedStderr();
  }

  const std::filesystem::path folder_ =
      std::filesystem::path(::testing::TempDir()) / ("graph-" + std::to_string(getpid()));
  op::Data x_{"x:0"};
};

TEST_F(GraphFromPrototypes, JoinsPortsByNameAndIndex) {
  const auto parts = op::Unpack("parts").set_input_x(x_).create_dynamic_output_y(2);
  const auto sum =
      op::AddN()
          .create_dynamic_input_x(2)
          .set_dynamic_input_x(1, parts, "y1")
          .set_dynamic_input_x(0, op::Neg().set_input_x(op::Neg().set_input_x(parts, 1U)));
  const auto top = op::TopKV2("top").set_input_x(sum).set_input_k_by_name(parts, "y0");
  using Outputs = std::vector<std::pair<Operator, std::vector<size_t>>>;
  const auto graph =
      Saved(Graph().SetInputs({x_}).SetOutputs(Outputs{{top, {1}}, {sum, {}}})).graph();

  EXPECT_THAT(graph.outputs(), ElementsAre("top:indices", "AddN"));
  EXPECT_EQ(graph.inputs(0).name(), "x_0");
  EXPECT_EQ(graph.inputs(0).dtype(), opserve::v1::DT_INT32);
  EXPECT_EQ(graph.inputs(0).format(), opserve::v1::FORMAT_NCHW);
  EXPECT_THAT(graph.inputs(0).shape(), ElementsAre(-1, 4));
  ASSERT_EQ(graph.nodes_size(), 5);
  EXPECT_EQ(graph.nodes(0).outputs_size(), 2);
  EXPECT_THAT(graph.nodes(1).inputs(), ElementsAre("parts:y1"));
  EXPECT_NE(graph.nodes(1).name(), graph.nodes(2).name());
  EXPECT_THAT(graph.nodes(3).inputs(), ElementsAre(graph.nodes(2).name(), "parts:y1"));
  EXPECT_THAT(graph.nodes(4).inputs(), ElementsAre("AddN", "parts:y0"));
}

TEST_F(GraphFromPrototypes, KeepsEachAttributeExactly) {
  Operator node = op::Neg().set_input_x(x_);
  node.SetAttr("i", INT64_MIN)
      .SetAttr("s", "\"\n")
      .SetAttr("t", DT_BF16)
      .SetAttr("b", std::vector{true});
  node.SetAttr("f", std::vector{FLT_MAX, FLT_TRUE_MIN, 0.1F, -HUGE_VALF});
  node.SetAttr("l", std::vector<std::vector<int64_t>>{{}, {3}});
  const auto attrs = Saved(Graph().SetInputs({x_}).SetOutputs({node})).graph().nodes(0).attrs();
  EXPECT_EQ(attrs.at("i").i(), INT64_MIN);
  EXPECT_EQ(attrs.at("s").s(), "\"\n");
  EXPECT_EQ(attrs.at("t").type(), opserve::v1::DT_BF16);
  EXPECT_THAT(attrs.at("b").bools().values(), ElementsAre(true));
  EXPECT_THAT(attrs.at("f").floats().values(),
              ElementsAre(FLT_MAX, FLT_TRUE_MIN, 0.1F, -HUGE_VALF));
  EXPECT_THAT(attrs.at("l").int_lists().values(1).values(), ElementsAre(3));
}

TEST_F(GraphFromPrototypes, NamesWhatIsWrongAndWritesNothing) {
  EXPECT_THAT(Refusal(op::Add("a").set_input_x1(x_)),
              HasSubstr(R"("a" (Add): input "x2" is not set)"));
  EXPECT_THAT(Refusal(op::Neg().set_input_x(op::Data())),
              HasSubstr("not among those of SetInputs"));
  EXPECT_THAT(Refusal(op::Neg().set_input_x(op::Const())), HasSubstr("call set_attr_value"));
  EXPECT_THAT(Refusal(op::Const().set_attr_value(Tensor(TensorDesc(Shape({2}))))),
              HasSubstr("bytes"));
  EXPECT_THAT(Refusal(op::Neg().set_input_x_by_name(x_, "z")), HasSubstr(R"(has no output "z")"));
  EXPECT_THAT(Refusal(op::AddN().set_dynamic_input_x(0, x_)), HasSubstr("create_dynamic_input"));
  EXPECT_THAT(Refusal(x_, "g.air"), HasSubstr("must end in .json"));
  EXPECT_THAT(Refusal(x_, "absent/g.json"), HasSubstr("No such file"));

  op::Neg looped;
  looped.set_input_x(op::Abs().set_input_x(looped));
  EXPECT_THAT(Refusal(looped), HasSubstr("is in a cycle"));
  looped.set_input_x(x_);
}

}  // namespace
}  // namespace ge
