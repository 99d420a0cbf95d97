// Scheduling, memory and the plan cache. tests/e2e/models/test_graphs.py has real operators and bad
// graphs.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstring>
#include <thread>

#include "core/status.h"
#include "server/model/model_engine.h"
#include "server/service/service.h"
#include "tests/support/scripted_op.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

constexpr int64_t kLargeCount = 1 << 18;
constexpr size_t kLargeBytes = kLargeCount * sizeof(float);

uint32_t AddOne(KernelContext& ctx) {
  const auto* x = static_cast<const float*>(ctx.Input(0)->GetData());
  auto* y = static_cast<float*>(ctx.Output(0)->GetData());
  for (int64_t i = 0, count = ctx.Input(0)->NumElements(); i < count; ++i) y[i] = x[i] + 1;
  return 0;
}

// Chains of Probe nodes from the input x, each of which ends in an output. The last node is first.
std::shared_ptr<const Graph> Chains(int count, int length) {
  Graph graph;
  for (int chain = 0; chain < count; ++chain) {
    graph.outputs.push_back(Cat(chain, "/", length));
    for (int link = length; link > 0; --link) {
      graph.nodes.push_back(
          {Cat(chain, "/", link), "Probe", {link == 1 ? "x" : Cat(chain, "/", link - 1)}});
    }
  }
  return std::make_shared<const Graph>(std::move(graph));
}

struct ScriptedGraphs : ScriptedEngine {
  using ScriptedEngine::ScriptedEngine;

  absl::StatusOr<GraphResult> Run(std::shared_ptr<const Graph> graph, Tensor x,
                                  const Cancellation& cancellation = Cancellation()) {
    GraphCall call = {.graph = std::move(graph)};
    call.inputs.push_back(Named("x", std::move(x)));
    return graphs.Run(std::move(call), cancellation);
  }

  Tensor LargeZeros() {
    Tensor x = {"", DType::kFloat, {kLargeCount}, Must(memory.Allocate(kLargeBytes))};
    std::memset(x.data.data(), 0, kLargeBytes);
    return x;
  }

  ModelEngine graphs{engine};
};

TEST(Graph, AChainTakesTwoBuffers) {
  ScriptedGraphs scripted({.compute = AddOne});
  const GraphResult result = Must(scripted.Run(Chains(1, 8), scripted.LargeZeros()));
  EXPECT_THAT(Values<float>(result.outputs.at(0)), Each(8));
  EXPECT_EQ(scripted.memory.usage().peak_in_use, 2 * kLargeBytes);
}

TEST(Graph, AFailedNodeStopsTheRestAndFreesEverything) {
  std::atomic<int> begun = 0;
  ScriptedGraphs scripted(
      {.compute = [&](KernelContext& /*ctx*/) { return ++begun >= 5 ? 1U : 0U; }});
  EXPECT_THAT(scripted.Run(Chains(3, 20), scripted.LargeZeros()), IsInvalid("\": Probe: "));
  EXPECT_LE(begun, 6);
  EXPECT_EQ(scripted.memory.usage().in_use, 0);
}

TEST(Graph, StopsAtTheNextNodeWhenCancelled) {
  Cancellation cancellation;
  int begun = 0;
  ScriptedGraphs scripted({.compute = [&](KernelContext& /*ctx*/) {
    if (++begun == 3) cancellation.Cancel();
    return 0U;
  }});
  EXPECT_THAT(scripted.Run(Chains(1, 20), F32({}, {0}), cancellation),
              FailsWith(absl::StatusCode::kCancelled, "node \"0/4\""));
  EXPECT_EQ(begun, 3);
}

TEST(Graph, InfersOnceForEachShape) {
  std::atomic<int> inferences = 0;
  const ShapeFunction infer = Script().infer;
  ScriptedGraphs scripted(
      {.infer = [&](ge::Operator& op) { return ++inferences, infer(op); }, .compute = AddOne});
  for (const float value : {1.0F, 2.0F}) {
    const GraphResult result = Must(scripted.Run(Chains(1, 3), F32({1}, {value})));
    EXPECT_THAT(Values<float>(result.outputs.at(0)), ElementsAre(value + 3));
  }
  EXPECT_EQ(inferences, 1);  // The nodes are alike.
  EXPECT_THAT(scripted.Run(Chains(1, 3), F32({2}, {0, 0})), IsOk());
  EXPECT_EQ(inferences, 2);
}

TEST(PlanCache, EvictsWhatWasUsedLeastRecently) {
  const std::shared_ptr<PlanCache> cache = PlanCache::Create(HeapAllocator());
  const auto keep = [&](const std::string& key) {
    Must(cache->Keep(key, std::make_shared<const int>(), PlanCache::kMostBytes * 2 / 5));
  };
  keep("used");
  keep("idle");
  EXPECT_NE(cache->Find<int>("used"), nullptr);
  keep("new");
  EXPECT_EQ(cache->Find<int>("idle"), nullptr);
  EXPECT_NE(cache->Find<int>("used"), nullptr);
  EXPECT_EQ(cache->usage().entries, 2);
}

TEST(Graph, PlansCountInTheBudgetAndGoWhenMemoryIsShortOrTheyAreIdle) {
  ScriptedGraphs scripted({.memory_limit = kLargeBytes});
  Must(scripted.Run(Chains(1, 100), F32({}, {0})));
  EXPECT_GT(scripted.memory.usage().cached, 100 * sizeof(Tensor));
  EXPECT_THAT(scripted.memory.Allocate(kLargeBytes), IsOk());
  EXPECT_EQ(scripted.graphs.plans().usage().entries, 0);

  Must(scripted.Run(Chains(1, 100), F32({}, {0})));
  scripted.memory.ReleaseIdle();
  EXPECT_GT(scripted.graphs.plans().usage().entries, 0);
  scripted.memory.ReleaseIdle();
  EXPECT_EQ(scripted.memory.usage().cached, 0);
}

TEST(ResidentTensors, AnUpdateDoesNotUndoAPutOrADeletionThatCameBetween) {
  for (const bool deletes : {false, true}) {
    ResidentTensors* residents = nullptr;
    const ScriptedEngine scripted({.compute = [&](KernelContext& ctx) {
      EXPECT_THAT(deletes ? residents->Delete("w") : residents->Put({Named("w", F32({}, {7}))}, {}),
                  IsOk());
      return AddOne(ctx);
    }});
    Service service(std::make_shared<Snapshot>(scripted.engine));
    residents = &service.residents();
    ASSERT_THAT(residents->Put({Named("w", F32({}, {1}))}, {}), IsOk());

    OpRequest update = {.call = {"Probe", {Tensor()}}, .keep = {.names = {{"y", "w"}}}};
    update.late_inputs.AddResident({0, "w"});
    const Cancellation never;
    const auto run = [&](Done<OpResult> done) { service.Run(update, never, std::move(done)); };
    EXPECT_THAT(Await<OpResult>(run), FailsWith(absl::StatusCode::kAborted, "\"w\" was replaced"));
    ASSERT_EQ(residents->Find("w").ok(), !deletes);
    if (!deletes) {
      EXPECT_THAT(Values<float>(Must(residents->Find("w"))), ElementsAre(7));
    }
  }
}

TEST(ResidentTensors, MayBeReplacedAndDeletedWhileGraphsUseThem) {
  ScriptedGraphs scripted({.compute = AddOne, .threads = 3});
  ResidentTensors residents;
  const auto use = [&](int thread) {
    for (int round = 0; round < 20; ++round) {
      const auto value = static_cast<float>(100 * thread + round);
      ASSERT_THAT(residents.Put({Named("w", F32({1 << 14}, std::vector(1 << 14, value)))}, {}),
                  IsOk());
      const absl::StatusOr<Tensor> found = residents.Find("w");
      if (round % 3 == 0) residents.Delete("w").IgnoreError();
      if (!found.ok()) continue;
      const float expected = found->data.As<float>()[0] + 2;
      for (const Tensor& y : Must(scripted.Run(Chains(3, 2), *found)).outputs) {
        EXPECT_EQ(Values<float>(y), std::vector(1 << 14, expected));
      }
    }
  };
  {
    const std::jthread other(use, 1);
    use(2);
  }
  EXPECT_EQ(scripted.memory.usage().in_use, 0);
}

}  // namespace
}  // namespace opserve::testing
