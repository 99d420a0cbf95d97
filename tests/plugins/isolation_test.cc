// The server's side of isolation, with real workers. tests/e2e/plugins/test_isolation.py has the
// faults.
#include <gmock/gmock.h>

#include <array>
#include <future>
#include <set>

#include "server/engine/engine.h"
#include "server/plugins/messages.h"
#include "server/plugins/plugin_host.h"
#include "tests/support/status_matchers.h"

namespace opserve::testing {
namespace {

using ::testing::HasSubstr;

constexpr size_t kMiB = size_t{1} << 20;

OpCall CallOf(const std::string& op_type, size_t bytes, AttrMap attrs = {}) {
  const auto count = static_cast<int64_t>(bytes / sizeof(float));
  return {op_type,
          {{"x", DType::kFloat, {count}, Buffer::Of(std::vector<float>(count, 3))}},
          std::move(attrs)};
}

class Isolation : public ::testing::Test {
 protected:
  static PluginOptions Options() {
    PluginOptions options;
    options.folders = {FAULTS_PLUGIN};
    options.max_workers = 2;
    return options;
  }

  // Has the kernel send `message` as if it were the worker's answer.
  absl::Status Forge(const FromWorker& message) {
    std::string body;
    Encode(message, body);
    const std::array<uint32_t, 2> header = {0xF7A3E001, static_cast<uint32_t>(body.size())};
    body.insert(0, reinterpret_cast<const char*>(header.data()), sizeof(header));
    const AttrMap attrs = {{"send", std::vector<int64_t>(body.begin(), body.end())}};
    return engine_.Run(CallOf("Faulty", 16, attrs)).status();
  }

  BufferPool memory_{16 * kMiB};
  WorkerPool pool_{2};
  PluginHost host_{Options(), memory_};
  Engine engine_{Must(host_.Load()), pool_, memory_};
};

TEST_F(Isolation, AnArenaCountsAsInUseUntilItsOutputsGoAndThenAsCached) {
  std::optional<OpResult> result = Must(engine_.Run(CallOf("Faulty", 4 * kMiB)));
  EXPECT_GE(memory_.usage().in_use, 8 * kMiB);
  result.reset();
  EXPECT_EQ(memory_.usage().in_use, 0);
  EXPECT_GE(memory_.usage().cached, 8 * kMiB);
  memory_.ReleaseIdle();
  memory_.ReleaseIdle();
  EXPECT_EQ(memory_.usage().cached, 0);
}

TEST_F(Isolation, AnIdleArenaGivesWayToOtherCalls) {
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(engine_.Run(CallOf("Faulty", 6 * kMiB)), IsOk());
    const Buffer all = Must(memory_.Allocate(16 * kMiB));
    EXPECT_EQ(memory_.usage().cached, 0);
    EXPECT_TRUE(absl::IsResourceExhausted(engine_.Run(CallOf("Faulty", 16)).status()));
  }
}

TEST_F(Isolation, HeldOutputsStayTheirOwnAndKeepFewWorkers) {
  std::vector<OpResult> held;
  std::set<float> workers;
  for (int i = 0; i < 6; ++i) {
    held.push_back(Must(engine_.Run(CallOf("ProcessId", kMiB))));
    workers.insert(held.back().outputs[0].data.As<float>()[0]);
  }
  EXPECT_THAT(engine_.Run(CallOf("Faulty", kMiB)), IsOk());
  EXPECT_EQ(workers.size(), 3);
  for (const OpResult& result : held) {
    EXPECT_EQ(std::ranges::count(result.outputs[0].data.As<float>(), 0), (kMiB / 4) - 1);
  }
}

TEST_F(Isolation, ASmallPartOfAnArenaDoesNotHoldAllOfIt) {
  OpCall call = CallOf("Zeros", 8 * kMiB);
  call.inputs[0].data.As<float>()[0] = kMiB * 0.25F;
  const OpResult result = Must(engine_.Run(call));
  EXPECT_EQ(memory_.usage().in_use, kMiB);
}

TEST_F(Isolation, IdleWorkersEndButOne) {
  const auto process_ids = [&] {
    const OpResult first = Must(engine_.Run(CallOf("ProcessId", kMiB)));
    const OpResult second = Must(engine_.Run(CallOf("ProcessId", kMiB)));
    return std::set{first.outputs[0].data.As<float>()[0], second.outputs[0].data.As<float>()[0]};
  };
  std::set<float> seen = process_ids();
  host_.ReleaseIdle();
  EXPECT_EQ(process_ids(), seen);
  host_.ReleaseIdle();
  host_.ReleaseIdle();
  seen.merge(process_ids());
  EXPECT_EQ(seen.size(), 3);
}

TEST_F(Isolation, CallsSucceedBesideCrashesReloadsAndSweeps) {
  const Cancellation never;
  std::vector<std::future<absl::StatusOr<OpResult>>> results;
  auto engine = std::make_shared<const Engine>(engine_);
  for (int i = 0; i < 24; ++i) {
    std::promise<absl::StatusOr<OpResult>> promise;
    results.push_back(promise.get_future());
    const AttrMap attrs = {{"in_kernel", std::string(i % 6 == 0 ? "quick_exit" : "")}};
    engine->Submit(CallOf("Faulty", i % 2 == 0 ? 16 : kMiB / 4, attrs), never,
                   [engine, promise = std::move(promise)](absl::StatusOr<OpResult> result) mutable {
                     promise.set_value(std::move(result));
                   });
    if (i % 8 == 0) engine = std::make_shared<const Engine>(Must(host_.Load()), pool_, memory_);
    host_.ReleaseIdle();
    memory_.ReleaseIdle();
  }
  for (int i = 0; i < 24; ++i) {
    const absl::StatusOr<OpResult> result = results[i].get();
    ASSERT_EQ(result.ok(), i % 6 != 0) << result.status();
    if (!result.ok()) continue;
    const std::span y = result->outputs[0].data.As<float>();
    EXPECT_EQ(std::ranges::count(y, 6), y.size());
  }
}

TEST_F(Isolation, NoAnswerIsBelieved) {
  const auto with_output = [](Dims shape, Extent data) {
    return StageReply{{}, {{{"y", DType::kFloat, std::move(shape)}, data}}, {}, 1};
  };
  constexpr uint64_t kInput = kArenaHeaderBytes + kArenaGapBytes;
  const std::vector<std::pair<FromWorker, std::string>> answers = {
      {StageReply{}, "the wrong number of outputs"},
      {LoadReply{}, "out of turn"},
      {with_output({4}, {0, 16}), "outside the call's memory"},
      {with_output({5}, {kInput, 20}), "outside the call's memory"},
      {with_output({4}, {kInput + 8, UINT64_MAX - 4}), "outside the call's memory"},
      {with_output({4}, {UINT64_MAX, 16}), "outside the call's memory"},
      {with_output({5}, {kInput, 16}), "takes 20 bytes, but 16"},
      {with_output({-1}, {kInput, 16}), "no tensor"},
      {StageReply{absl::UnavailableError("try\nagain"), {}, {}, 0}, "try\\nagain"},
  };
  for (const auto& [answer, problem] : answers) {
    const absl::Status status = Forge(answer);
    EXPECT_TRUE(absl::IsInternal(status)) << status;
    EXPECT_THAT(std::string(status.message()), HasSubstr(problem));
    EXPECT_THAT(engine_.Run(CallOf("Faulty", 16)), IsOk());
  }
}

}  // namespace
}  // namespace opserve::testing
