// Each pass against the graph without it, and what a plan leaves to a call.
#include <numbers>

#include "core/exec/buffer_pool.h"
#include "server/model/ir/formulas.h"
#include "server/model/model_engine.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using ir::Val;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;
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
    const ModelEngine models(engine_, {{"m", {{1, {model}}}}});
    return Values<float>(Must(models.Run({.graph_name = "m", .inputs = {Ramp(3)}})).outputs[0]);
  }

  static std::vector<std::string> OperatorsOf(const std::shared_ptr<const Model>& model) {
    std::vector<std::string> op_types;
    for (const Program::Instruction& each : model->program->code()) {
      op_types.push_back(each.node.op ? each.node.op->prototype().op_type : "?");
    }
    return op_types;
  }

  std::vector<std::string> StepsOf(const std::shared_ptr<const Model>& model) const {
    std::map<ir::ValueId, bool> used;
    const LiveValues live = {{model->program->inputs()[0], Ramp(3)}};
    const Plan plan = Must(MakePlan(engine_, *model->program, 0, live, never_, used));
    EXPECT_EQ(plan.end, model->program->code().size());
    std::vector<std::string> names(plan.steps.size());
    for (size_t i = 0; i < names.size(); ++i) names[i] = plan.steps[i].kernel->name();
    return names;
  }

  // The steps with all passes, which must give what the graph gives `without` some.
  std::vector<std::string> CheckedSteps(const Formula& formula, ir::Passes without,
                                        float tolerance = 0) const {
    const auto model = Make(formula);
    EXPECT_THAT(ResultOf(model), ::testing::Pointwise(::testing::FloatNear(tolerance),
                                                      ResultOf(Make(formula, without))));
    return StepsOf(model);
  }

  // Small integers, whose sums are exact in any order.
  static Val Weights(Val beside, const Dims& shape) {
    std::vector<float> values(ElementCount(shape).value());
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * i % 11) - 4;
    return beside.builder().Constant(F32(shape, values));
  }

  static Val Convolved(Val images, const Dims& filter, int64_t groups = 1) {
    return ir::Apply("Conv2D", {images, Weights(images, filter)},
                     {{"strides", ir::Integers(4, 1)},
                      {"pads", ir::Integers(4, 1)},
                      {"groups", groups},
                      {"data_format", std::string("NCHW")}});
  }

  static Val OverRootMeanSquare(Val x, int64_t axis) {
    return x / ir::Apply("Sqrt", {ir::Reduce("ReduceMean", x * x, {axis}, true) + 0.25});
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

TEST_F(Passes, DropUnusedNodesButNotChecks) {
  const auto model = Make([](Val x) {
    ir::Apply("Exp", {x});
    // Only a call shows whether its rows come in pairs.
    const Val pairs = ir::Reshape(x, ir::Ints({-1, 2 * kWidth}));
    return x * ir::Cast(ir::DimOf(pairs, 1), DType::kFloat);
  });
  EXPECT_THAT(OperatorsOf(model), Not(Contains("Exp")));
  const ModelEngine models(engine_, {{"m", {{1, {model}}}}});
  EXPECT_TRUE(models.Run({.graph_name = "m", .inputs = {Ramp(2)}}).ok());
  EXPECT_FALSE(models.Run({.graph_name = "m", .inputs = {Ramp(3)}}).ok());
}

TEST_F(Passes, PackOnlyConstantWeights) {
  const Formula constant = [](Val x) { return ir::MatMul(x, Weights(x, {kWidth, 19})); };
  const Formula given = [](Val x) { return ir::MatMul(x, x, false, true); };
  EXPECT_THAT(StepsOf(Make(constant, {.packs_weights = false})), ElementsAre("BatchMatMulV2"));
  EXPECT_THAT(CheckedSteps(constant, {.packs_weights = false}), ElementsAre("PackedMatMul"));
  EXPECT_THAT(CheckedSteps(given, {.packs_weights = false}), ElementsAre("BatchMatMulV2"));
}

TEST_F(Passes, AbsorbTransposedWeights) {
  const Formula formula = [](Val x) {
    return ir::MatMul(x, ir::Transpose(Weights(x, {19, kWidth}), {1, 0}));
  };
  const auto absorbed = Make(formula, {.folds_constants = false});
  EXPECT_THAT(OperatorsOf(absorbed), ElementsAre("BatchMatMulV2"));
  EXPECT_EQ(ResultOf(absorbed), ResultOf(Make(formula, {.packs_weights = false})));
}

TEST_F(Passes, PackQuantizedWeights) {
  // Small weights would be widened while the graph is built.
  constexpr int64_t kColumns = ir::kSmallValueBytes / kWidth + 3;
  const Formula formula = [&](Val x) {
    const auto widened = [&](const Dims& shape) {
      std::vector<uint8_t> values(ElementCount(shape).value());
      for (size_t i = 0; i < values.size(); ++i) values[i] = i * 85 / 4;
      return ir::Cast(x.builder().Constant(MakeTensor(DType::kUint8, shape, values)),
                      DType::kInt32);
    };
    const Val a = ir::Cast(ir::Cast(x * 42, DType::kInt8), DType::kInt32) - 5;
    const Val b = widened({kWidth, kColumns}) - widened({kColumns});
    return ir::Cast(ir::MatMul(a, b), DType::kFloat) * 0.5;
  };
  EXPECT_EQ(CheckedSteps(formula, {.packs_weights = false}).back(), "PackedMatMulInt8");
}

TEST_F(Passes, ImagesKeepTheirChannelsLastBetweenPackedSteps) {
  const Formula formula = [](Val x) {
    const Val wide = Convolved(ir::Reshape(x, ir::Ints({-1, 4, 4, 4})), {16, 4, 3, 3});
    const Val pooled = ir::Apply("MaxPoolV3", {wide},
                                 {{"ksize", ir::Integers{1, 1, 2, 2}},
                                  {"strides", ir::Integers(4, 1)},
                                  {"data_format", std::string("NCHW")}});
    // This joins no product, so it needs a fusion of its own to stay in that layout.
    return Convolved(-pooled, {16, 1, 3, 3}, 16);
  };
  EXPECT_THAT(
      CheckedSteps(formula, {.packs_weights = false}),
      ElementsAre("Transpose", "PackedConv", "Pool", "Elementwise", "DepthwiseConv", "Transpose"));
}

TEST_F(Passes, SkipOnlyRowsThatNothingNeeds) {
  const auto rows_multiplied = [&](bool needs_all, ir::Passes passes) {
    const auto model = Make(
        [&](Val x) {
          const Val tokens = ir::Reshape(x, ir::Ints({-1, 4, kWidth / 4}));
          const Val y = ir::Apply("Relu", {ir::MatMul(tokens, Weights(x, {16, 16})) + tokens});
          const Val row = ir::Gather(y, ir::Int(-2), 1);
          return needs_all ? row + ir::Reduce("ReduceSum", y, {1}, false) : row;
        },
        passes);
    const Program& program = *model->program;
    const auto product = std::ranges::find_if(
        program.code(), [](const auto& each) { return each.node.IsBuiltIn("BatchMatMulV2"); });
    return std::pair(program.slot(product->node.outputs[0]).tensor.shape[1], ResultOf(model));
  };
  for (const bool needs_all : {false, true}) {
    const auto [rows, result] = rows_multiplied(needs_all, {.skips_rows = false});
    EXPECT_EQ(rows, 4);
    EXPECT_THAT(rows_multiplied(needs_all, {}), ::testing::Pair(needs_all ? 4 : 1, result));
  }
}

TEST_F(Passes, RecognizeLayerNormsOnlyOverRows) {
  const auto steps_over = [&](int64_t axis) {
    const Formula formula = [&](Val x) {
      const Val centered = x - ir::Reduce("ReduceMean", x, {axis}, true);
      return OverRootMeanSquare(centered, axis) * Weights(x, {kWidth}) + Weights(x, {kWidth}) * 2;
    };
    return CheckedSteps(formula, {.fuses_norms = false}, 1e-5);
  };
  EXPECT_THAT(steps_over(-1), ElementsAre("LayerNorm"));
  EXPECT_THAT(steps_over(0), Not(Contains("LayerNorm")));
}

TEST_F(Passes, FuseRmsNormsOnlyOverRows) {
  const auto steps_over = [&](int64_t axis) {
    return CheckedSteps([&](Val x) { return OverRootMeanSquare(x, axis) * Weights(x, {kWidth}); },
                        {.fuses_norms = false}, 1e-5);
  };
  EXPECT_THAT(steps_over(-1), ElementsAre("RmsNorm"));
  EXPECT_THAT(steps_over(0), Not(Contains("RmsNorm")));
}

TEST_F(Passes, FuseAttentionOnlyIfItsWeightsStayInside) {
  const auto steps_of = [&](int64_t axis, bool shows_weights) {
    const Formula formula = [&](Val x) {
      const Val heads = ir::Transpose(ir::Reshape(x, ir::Ints({-1, 8, 2, 4})), {0, 2, 1, 3});
      const Val scores = ir::MatMul(heads, heads, false, true) * 0.125 + Weights(x, {8, 8});
      const Val weights = ir::Apply("SoftmaxV2", {scores}, {{"axes", ir::Integers{axis}}});
      const Val y = ir::Transpose(ir::MatMul(weights, heads), {0, 2, 1, 3});
      return shows_weights ? y + ir::Reduce("ReduceMax", weights, {1, 2, 3}, true) : y;
    };
    return CheckedSteps(formula, {.fuses_attention = false}, 1e-5);
  };
  EXPECT_THAT(steps_of(-1, false), ElementsAre("Attention"));
  EXPECT_THAT(steps_of(-1, true), Not(Contains("Attention")));
  EXPECT_THAT(steps_of(-2, false), Not(Contains("Attention")));
}

TEST_F(Passes, FuseChainsUpToAValueThatOthersNeed) {
  const Formula closed = [](Val x) {
    return ir::Apply("Tanh", {x * Weights(x, {kWidth}) + 1}) - x;
  };
  const Formula open = [](Val x) {
    const Val shared = x * 2 + 1;
    return ir::MatMul(-shared * 3, shared, false, true);
  };
  EXPECT_EQ(StepsOf(Make(closed, {.fuses_chains = false})).size(), 4);
  EXPECT_THAT(CheckedSteps(closed, {.fuses_chains = false}), ElementsAre("Elementwise"));
  EXPECT_THAT(CheckedSteps(open, {.fuses_chains = false}),
              ElementsAre("Elementwise", "Elementwise", "BatchMatMulV2"));
}

TEST_F(Passes, FuseASpelledGeluIntoItsProduct) {
  const Formula formula = [](Val x) {
    const Val y = ir::MatMul(x, Weights(x, {kWidth, kWidth})) / 64 + x;
    return y * (ir::Apply("Erf", {y / std::numbers::sqrt2}) + 1) * 0.5;
  };
  EXPECT_THAT(CheckedSteps(formula, {.fuses_chains = false}, 1e-5), ElementsAre("PackedMatMul"));
}

// Is never run.
class WaitingOp final : public Op {
 public:
  explicit WaitingOp(WorkerPool& threads) : threads_(threads) {}

  const Prototype& prototype() const override { return prototype_; }
  bool is_built_in() const override { return false; }
  bool has_shape_function() const override { return false; }
  WorkerPool* waiting_threads() const override { return &threads_; }
  absl::StatusOr<std::shared_ptr<OpCode>> Begin(
      const Cancellation& /*cancellation*/) const override {
    return nullptr;
  }

 private:
  Prototype prototype_;
  WorkerPool& threads_;
};

TEST_F(Passes, GatherOnlyIndependentIsolatedNodes) {
  const auto isolated = std::make_shared<WaitingOp>(pool_);
  const auto order_for = [&](int width) {
    ir::Graph graph;
    graph.values.resize(6);
    graph.nodes = {{.inputs = {0}, .outputs = {1}, .op = isolated},
                   {.inputs = {1}, .outputs = {2}, .op = isolated},
                   {.inputs = {0}, .outputs = {3}},
                   {.inputs = {3}, .outputs = {4}, .op = isolated},
                   {.inputs = {2, 4}, .outputs = {5}}};
    GatherIsolatedNodes(graph, width);
    std::vector<ir::ValueId> order(graph.nodes.size());
    for (size_t i = 0; i < order.size(); ++i) order[i] = graph.nodes[i].outputs[0];
    return order;
  };
  EXPECT_THAT(order_for(1), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(order_for(2), ElementsAre(3, 1, 4, 2, 5));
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
  const Formula formula = [](Val x) {
    const Val rows = ir::DimOf(x, 0);
    return -ir::ReshapeJoined(x, {rows * 2, ir::Ints({-1})}) * ir::Cast(rows, DType::kFloat);
  };
  const auto model = Make(formula, {.fuses_chains = false});
  std::map<ir::ValueId, bool> used;
  const LiveValues live = {{model->program->inputs()[0], Ramp(3)}};
  const Plan plan = Must(MakePlan(engine_, *model->program, 0, live, never_, used));
  EXPECT_EQ(plan.end, model->program->code().size());
  EXPECT_EQ(plan.steps.size(), 2);
  EXPECT_THAT(used, ElementsAre(std::pair(model->program->inputs()[0], false)));
}

}  // namespace
}  // namespace opserve::testing
