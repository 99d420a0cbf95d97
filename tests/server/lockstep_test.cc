// Groups of calls on real packed products. tests/e2e/models has them on real models.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <cstring>
#include <deque>
#include <future>
#include <random>

#include "server/model/fusions/producers.h"
#include "server/model/import/graph_import.h"
#include "server/model/model_engine.h"
#include "tests/support/scripted_op.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

constexpr int64_t kWidth = 272;

Tensor Noise(int64_t rows, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> values(rows * kWidth);
  for (float& value : values) value = std::normal_distribution<float>()(random);
  return {"x", DType::kFloat, {rows, kWidth}, Buffer::CopyOf(values.data(), 4 * values.size())};
}

// A product, a Probe that copies its input but fails on a NaN, and another product.
class LockstepTest : public ::testing::Test {
 protected:
  NamedModels Load() {
    const Graph graph = {
        .inputs = {{"x", DType::kFloat, {kUnknownDim, kWidth}}},
        .nodes = {{"a", "Probe", {"x"}}, {"b", "Probe", {"a"}}, {"c", "Probe", {"b"}}},
        .outputs = {"c"}};
    const Cancellation never;
    ImportedGraph imported = Must(ImportGraph(graph, {}, scripted_.engine, never));
    StepWorkers workers(scripted_.engine, never);
    for (const unsigned place : {0, 2}) {
      ir::Node& node = imported.graph.nodes[place];
      node.alone = std::make_shared<ProductFusion>(
          PackMatMul(Noise(kWidth, place), false, {workers, scripted_.memory, Precision::kFloat32}),
          ProductFusion::Values{node.inputs[0], node.outputs[0]});
    }
    Model model = Compile(std::move(imported), scripted_.engine, never, {.fuses_chains = false});
    return {{"model", {{1, {std::make_shared<const Model>(std::move(model))}}}}};
  }

  uint32_t Probe(KernelContext& ctx) {
    const auto* const x = static_cast<const float*>(ctx.Input(0)->GetData());
    if (is_next_held_.exchange(false)) {
      holding_.set_value();
      released_.get_future().wait();
    }
    std::memcpy(ctx.Output(0)->GetData(), x, ctx.Input(0)->GetDataSize());
    return std::isnan(x[0]) ? 1 : 0;
  }

  struct Call {
    Tensor x;
    Cancellation cancellation = Cancellation();
    std::promise<absl::StatusOr<GraphResult>> result = {};
  };

  // Returns once it waits or has been posted.
  Call& Start(Tensor x) {
    Call& call = calls_.emplace_back(std::move(x));
    grouping_.Start(
        {.graph_name = "model", .inputs = {call.x}}, {}, call.cancellation,
        [&call](absl::StatusOr<GraphResult> result) { call.result.set_value(std::move(result)); });
    return call;
  }

  // Until the result goes, a call is within the model, and so others wait.
  std::shared_ptr<void> Hold() {
    is_next_held_ = true;
    auto held = std::async(std::launch::async, [this] {
      return grouping_.Run({.graph_name = "model", .inputs = {Noise(1, 0)}});
    });
    holding_.get_future().wait();
    return {nullptr, [this, held = held.share()](void* /*none*/) {
              released_.set_value();
              held.wait();
            }};
  }

  // Gives the size of its group.
  int64_t ExpectBitsAsAlone(Call& call) {
    const GraphResult result = Must(call.result.get_future().get());
    const GraphResult alone = Must(lone_.Run({.graph_name = "model", .inputs = {call.x}}));
    EXPECT_EQ(alone.stats.calls_in_group, 1);
    EXPECT_TRUE(std::ranges::equal(result.outputs[0].data.As<uint32_t>(),
                                   alone.outputs[0].data.As<uint32_t>()));
    return result.stats.calls_in_group;
  }

  std::atomic<bool> is_next_held_ = false;
  std::promise<void> holding_;
  std::promise<void> released_;
  std::deque<Call> calls_;
  ScriptedEngine scripted_{
      {.compute = [this](KernelContext& ctx) { return Probe(ctx); }, .max_queued = 40}};
  const NamedModels models_ = Load();
  const ModelEngine grouping_{scripted_.engine, models_};
  const ModelEngine lone_{scripted_.engine, models_, 1};
};

TEST_F(LockstepTest, EachCallGetsItsOwnBitsOrItsOwnFailure) {
  std::shared_ptr<void> hold = Hold();
  for (int i = 0; i < 12; ++i) {
    Tensor x = Noise(1 + i % 7, i);
    if (i % 4 == 1) x.data.As<float>()[0] = NAN;
    Call& call = Start(std::move(x));
    if (i % 4 == 3) call.cancellation.Cancel();
  }
  hold.reset();
  for (int i = 0; i < 12; i += 4) {
    EXPECT_EQ(ExpectBitsAsAlone(calls_[i]), 9);
    EXPECT_THAT(calls_[i + 1].result.get_future().get(), IsInvalid("node \"b\""));
    EXPECT_EQ(ExpectBitsAsAlone(calls_[i + 2]), 9);
    EXPECT_THAT(calls_[i + 3].result.get_future().get(),
                FailsWith(absl::StatusCode::kCancelled, ""));
  }
}

TEST_F(LockstepTest, ALongCallNeitherWaitsNorJoins) {
  const std::shared_ptr<void> hold = Hold();
  EXPECT_EQ(ExpectBitsAsAlone(Start(Noise(Lockstep::kDefaultMostRows, 1))), 1);
}

TEST_F(LockstepTest, NoMoreWaitThanMayQueue) {
  std::shared_ptr<void> hold = Hold();
  for (int i = 0; i < 41; ++i) Start(Noise(1, i));
  EXPECT_THAT(calls_.back().result.get_future().get(),
              FailsWith(absl::StatusCode::kResourceExhausted, "overloaded"));
  hold.reset();
  for (int i = 0; i < 40; ++i) EXPECT_EQ(ExpectBitsAsAlone(calls_[i]), 40);
}

TEST_F(LockstepTest, GroupsAreBoundedAndSurviveCancellationsAtAnyMoment) {
  constexpr int64_t kRows = 40;
  for (int i = 0; i < 30; ++i) {
    Start(Noise(kRows, i));
    if (i % 3 == 2) calls_[i - 2].cancellation.Cancel();
  }
  for (int i = 0; i < 30; ++i) {
    if (i % 3 == 0) {
      const absl::Status status = calls_[i].result.get_future().get().status();
      EXPECT_TRUE(status.ok() || absl::IsCancelled(status)) << status;
    } else {
      EXPECT_LE(ExpectBitsAsAlone(calls_[i]), Lockstep::kDefaultMostRows / kRows);
    }
  }
}

}  // namespace
}  // namespace opserve::testing
