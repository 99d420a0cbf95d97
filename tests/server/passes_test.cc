// Each pass against the graph without it, and what a plan leaves to a call.
#include "core/exec/buffer_pool.h"
#include "server/model/ir/formulas.h"
#include "server/model/model_engine.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using ir::Val;
using ::testing::ElementsAre;
using Formula = std::function<Val(Val x)>;

constexpr int64_t kWidth = 64;

class Passes : public ::testing::Test {
 protected:
  // Of one input, float32[?, kWidth].
  std::shared_ptr<const Model> Make(const Formula& formula, ir::Passes passes = {}) const {
    ImportedGraph imported;
    imported.description = {.inputs = {{"x", DType::kFloat, {kUnknownDim, kWidth}}},
                            .outputs = {"y"}};
    const auto add = [&](ir::Builder& builder) {
      const Val x = builder.Input(imported.description.inputs[0]);
      return builder.OnBehalfOf(std::make_shared<ir::Source>(),
                                [&] { return ir::Vals{formula(x)}; });
    };
    imported.graph = Must(ir::Builder::Build(engine_, never_, ir::Builder::Infers::kAll, add));
    return std::make_shared<const Model>(Compile(std::move(imported), engine_, never_, passes));
  }

  static Tensor Ramp(int64_t rows) {
    std::vector<float> values(rows * kWidth);
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 7) - 3;
    return F32({rows, kWidth}, values);
  }

  std::vector<float> ResultOf(const std::shared_ptr<const Model>& model) const {
    const ModelEngine models(engine_, {{"m", model}});
    return Values<float>(Must(models.Run({.graph_name = "m", .inputs = {Ramp(3)}})).outputs[0]);
  }

  static std::vector<std::string> OperatorsOf(const std::shared_ptr<const Model>& model) {
    std::vector<std::string> op_types;
    for (const Program::Instruction& each : model->program->code()) {
      op_types.push_back(each.node.op ? each.node.op->prototype().op_type : "?");
    }
    return op_types;
  }

  BufferPool memory_;
  WorkerPool pool_{2};
  const Engine engine_{Must(BuiltInRegistry()), pool_, memory_};
  const Cancellation never_;
};

TEST_F(Passes, FoldConstants) {
  const Formula formula = [](Val x) {
    return ir::MatMul(x, ir::Transpose(x.builder().Constant(Ramp(kWidth)) * 2, {1, 0}));
  };
  const auto unfolded = Make(formula, {.folds_constants = false});
  EXPECT_THAT(OperatorsOf(unfolded), ElementsAre("Mul", "Transpose", "BatchMatMulV2"));
  EXPECT_THAT(OperatorsOf(Make(formula)), ElementsAre("BatchMatMulV2"));
  EXPECT_EQ(ResultOf(Make(formula)), ResultOf(unfolded));
}

TEST_F(Passes, MergeOnlyEqualNodes) {
  const Formula formula = [](Val x) { return (x * 2) * (x * 2) - x * 3; };
  const auto unmerged = Make(formula, {.merges_duplicates = false});
  EXPECT_EQ(OperatorsOf(unmerged).size(), 5);
  EXPECT_EQ(OperatorsOf(Make(formula)).size(), 4);
  EXPECT_EQ(ResultOf(Make(formula)), ResultOf(unmerged));
}

TEST_F(Passes, LeaveRandomNodesAlone) {
  const auto model = Make([](Val x) {
    const auto draw = [&] {
      return ir::Apply("RandomUniform", {x.builder().Constant(ir::Ints({kWidth}))},
                       {{"dtype", DType::kFloat}});
    };
    return draw() - draw();
  });
  EXPECT_THAT(OperatorsOf(model), ElementsAre("RandomUniform", "RandomUniform", "Sub"));
  EXPECT_NE(ResultOf(model), ResultOf(model));
}

TEST_F(Passes, NamedDimsGiveWhatAReshapeLeavesOpen) {
  Make([](Val x) {
    const Val heads = ir::ReshapeJoined(x + x, {ir::DimOf(x, 0), ir::Ints({4, -1})});
    EXPECT_THAT(heads.known().tensor.shape, ElementsAre(kUnknownDim, 4, kWidth / 4));
    EXPECT_EQ(heads.known().dims[0], x.known().dims[0]);
    EXPECT_TRUE(ir::DimOf(heads, 2).known().is_constant());
    return heads;
  });
}

TEST_F(Passes, ShapeArithmeticIsNoStep) {
  const auto model = Make([](Val x) {
    const Val rows = ir::DimOf(x, 0);
    return -ir::ReshapeJoined(x, {rows * 2, ir::Ints({-1})}) * ir::Cast(rows, DType::kFloat);
  });
  std::map<ir::ValueId, bool> used;
  const LiveValues live = {{model->program->inputs()[0], Ramp(3)}};
  const Plan plan = Must(MakePlan(engine_, *model->program, 0, live, never_, used));
  EXPECT_EQ(plan.end, model->program->code().size());
  EXPECT_EQ(plan.steps.size(), 2);
  EXPECT_THAT(used, ElementsAre(std::pair(model->program->inputs()[0], false)));
}

}  // namespace
}  // namespace opserve::testing
