// The RPCs' state machines, over a fake transport.
#include <map>

#include "protos/call_codec.h"
#include "protos/methods.h"
#include "protos/result_codec.h"
#include "tests/support/echo_service.h"
#include "tests/support/fake_transport.h"
#include "tests/support/status_matchers.h"

namespace opserve::testing {
namespace {

using Code = absl::StatusCode;
using Results = std::map<uint64_t, absl::StatusOr<OpResult>>;
using std::chrono::minutes;

constexpr int32_t kThreeChunks = 1200000;

std::string Encoded(const OpCall& call) { return EncodeCall(call).Flatten(); }

absl::StatusOr<OpResult> ReadResult(FakeRpc& rpc) {
  ResultAssembler assembler(HeapAllocator());
  while (const std::optional<std::string> bytes = rpc.Receive()) {
    v1::RunOpResponse response;
    EXPECT_TRUE(response.ParseFromString(*bytes));
    EXPECT_THAT(assembler.Add(response, Payloads()), IsOk());
  }
  return rpc.status().ok() ? std::move(assembler).Finish() : rpc.status();
}

// Messages of one part each. Joined, they are one message of several.
std::string Part(uint64_t id, const std::function<void(v1::CallPart&)>& fill) {
  v1::RunOpStreamRequest request;
  request.add_parts()->set_id(id);
  fill(*request.mutable_parts(0));
  return request.SerializeAsString();
}

std::string Begin(uint64_t id, const OpCall& call, Chunks chunks = Chunks::kRefused,
                  uint32_t timeout_ms = 0) {
  return Part(id, [&](v1::CallPart& part) {
    EXPECT_TRUE(part.mutable_call()->ParseFromString(EncodeCall(call, chunks).Flatten()));
    part.set_timeout_ms(timeout_ms);
  });
}

std::string Chunk(uint64_t id, const OpCall& call, size_t offset, size_t size, uint32_t index = 0) {
  return Part(id, [&](v1::CallPart& part) {
    part.mutable_chunk()->set_index(index);
    part.mutable_chunk()->set_offset(offset);
    part.mutable_chunk()->set_data(call.inputs[0].data.data() + offset, size);
  });
}

std::string Cancel(uint64_t id) {
  return Part(id, [](v1::CallPart& part) { part.set_cancel(true); });
}

// Reads until `count` calls have ended.
Results ReadReplies(FakeRpc& rpc, size_t count) {
  std::map<uint64_t, ResultAssembler> assemblers;
  Results results;
  while (results.size() < count) {
    const std::string bytes = rpc.Receive().value();
    v1::RunOpStreamResponse response;
    EXPECT_TRUE(bytes.size() <= kMaxResponseBytes && response.ParseFromString(bytes));
    for (const v1::CallReply& reply : response.replies()) {
      ResultAssembler& assembler =
          assemblers.try_emplace(reply.id(), HeapAllocator()).first->second;
      EXPECT_THAT(assembler.Add(reply.response(), Payloads()), IsOk());
      if (!reply.has_status()) continue;
      const absl::Status status(static_cast<Code>(reply.status().code()), reply.status().message());
      results[reply.id()] = status.ok() ? std::move(assembler).Finish() : status;
    }
  }
  return results;
}

// Whatever a test does, its RPCs must end up holding nothing.
class Rpc : public ::testing::Test {
 protected:
  void TearDown() override {
    EXPECT_EQ(echo_.MemoryInUse(), 0);
    for (const auto& open : echo_.host.open_by_role) EXPECT_EQ(open, 0);
  }

  FakeRpc Open(const char* method) { return {method, echo_.host}; }

  EchoService echo_{{.max_rpcs = 8}};
};

TEST_F(Rpc, RunOpAnswersFromEitherThread) {
  for (const int32_t count : {0, 3, 100000, kThreeChunks}) {
    FakeRpc rpc = Open(methods::kRunOp);
    rpc.Send(Encoded(EchoCall(count)));
    EXPECT_TRUE(IsEchoOf(EchoCall(count), ReadResult(rpc))) << count;
  }
  EXPECT_EQ(echo_.calls_recorded, 4);
}

TEST_F(Rpc, RunOpStopsWhenItsClientVanishesAtAnyStage) {
  EXPECT_EQ(Open(methods::kRunOp).Vanish().code(), Code::kCancelled);
  for (const OpCall& call : {EndlessCall(), EchoCall(kThreeChunks)}) {
    FakeRpc rpc = Open(methods::kRunOp);
    rpc.Send(Encoded(call));
    EXPECT_EQ(rpc.Vanish().code(), Code::kCancelled);
  }
}

TEST_F(Rpc, ACallKeepsTheSnapshotThatItBeganWith) {
  FakeRpc begun = Open(methods::kRunOp);
  begun.Send(Encoded(EchoCall(kThreeChunks)));
  ScriptedEngine& parts = echo_.scripted;
  echo_.service.Replace(std::make_shared<Snapshot>(
      Engine(std::make_shared<OpRegistry>(OpRegistry::OpList()), parts.pool, parts.memory)));
  FakeRpc later = Open(methods::kRunOp);
  later.Send(Encoded(EchoCall(3)));
  EXPECT_THAT(ReadResult(later), FailsWith(Code::kNotFound, "Probe"));
  EXPECT_TRUE(IsEchoOf(EchoCall(kThreeChunks), ReadResult(begun)));
}

TEST_F(Rpc, RunOpAbortsOnlyAClientThatStalls) {
  FakeRpc silent = Open(methods::kRunOp);
  FakeRpc computing = Open(methods::kRunOp);
  FakeRpc not_reading = Open(methods::kRunOp);
  computing.Send(Encoded(EndlessCall()));
  not_reading.Send(Encoded(EchoCall(kThreeChunks)));
  not_reading.Receive();
  for (FakeRpc* rpc : {&silent, &computing, &not_reading}) {
    rpc->TickAfter(minutes(0));
    EXPECT_FALSE(rpc->state().is_aborted);
    rpc->TickAfter(minutes(2));
    EXPECT_EQ(rpc->state().is_aborted, rpc != &computing);
    EXPECT_EQ(rpc->Vanish().code(), rpc == &computing ? Code::kCancelled : Code::kDeadlineExceeded);
  }
}

TEST_F(Rpc, RefusesWithoutReadingWhenFullOrDraining) {
  std::vector<FakeRpc> open;
  while (open.size() < 8) open.push_back(Open(methods::kRunOp));
  FakeRpc refused = Open(methods::kRunOp);
  EXPECT_THAT(refused.status(), FailsWith(Code::kResourceExhausted, "limit of 8 open RPCs"));
  EXPECT_FALSE(refused.state().is_reading);
  echo_.host.phase = RpcHost::Phase::kDraining;
  EXPECT_EQ(Open(methods::kListOps).status().code(), Code::kUnavailable);
  FakeRpc health = Open(methods::kHealthCheck);
  health.Send("");
  EXPECT_EQ(health.Receive(), "\x08\x02");  // NOT_SERVING
}

TEST_F(Rpc, StrangersGetHealthUnreadAndTakeNoOnesPlace) {
  Service service(
      std::make_shared<Snapshot>(echo_.scripted.engine, NamedModels(), Authenticator({"secret"})));
  RpcHost guarded{service, echo_, {.max_rpcs = 1}};
  FakeRpc check(methods::kHealthCheck, guarded);
  FakeRpc watch(methods::kHealthWatch, guarded);
  for (FakeRpc* rpc : {&check, &watch}) {
    EXPECT_EQ(rpc->Receive(), "\x08\x01");  // SERVING
    EXPECT_FALSE(rpc->state().is_reading);
  }
  EXPECT_EQ(guarded.OpenRpcs(), 0);
  EXPECT_EQ(FakeRpc(methods::kHealthWatch, guarded).status().code(), Code::kResourceExhausted);
}

TEST_F(Rpc, AnUploadPaysForItsAttributesAndCannotIdleOnEmptyChunks) {
  const OpCall call = EchoCall(3);
  FakeRpc rpc = Open(methods::kRunOpStream);
  rpc.Send(Begin(1, call, Chunks::kAllowed));
  const Clock::time_point begun = Clock::now();
  rpc.Send(Chunk(1, call, 0, 0) + Chunk(1, call, 0, 1));
  rpc.TickAt(begun + echo_.host.limits.io_timeout);
  EXPECT_EQ(echo_.MemoryInUse(), 0);

  v1::RunOpRequest request;
  ASSERT_TRUE(
      request.ParseFromString(Encoded({"Probe", {}, {{"a", std::vector<int64_t>(100000)}}})));
  const OpRequest decoded = Must(DecodeRequest(request, {Payloads(), echo_.scripted.memory}));
  EXPECT_GE(echo_.MemoryInUse(), 800000);
}

TEST_F(Rpc, StreamGivesEachCallItsOwnStatusInOneMessage) {
  FakeRpc rpc = Open(methods::kRunOpStream);
  rpc.Send(Begin(0, EchoCall(2)) + Begin(UINT64_MAX, {"Nope"}), /*is_followed_closely=*/true);
  EXPECT_FALSE(rpc.state().writing);
  rpc.Send(Begin(5, {"Probe"}));
  rpc.Send(std::nullopt);
  Results results = ReadReplies(rpc, 3);
  EXPECT_TRUE(IsEchoOf(EchoCall(2), results[0]));
  EXPECT_THAT(results[UINT64_MAX], FailsWith(Code::kNotFound, "Nope"));
  EXPECT_THAT(results[5], IsInvalid("got 0 inputs"));
  EXPECT_THAT(rpc.status(), IsOk());
}

TEST_F(Rpc, StreamTakesInterleavedChunksAndReusedIds) {
  const OpCall a = EchoCall(kThreeChunks);
  const OpCall b = EchoCall(3, 70);
  FakeRpc rpc = Open(methods::kRunOpStream);
  for (int round = 0; round < 2; ++round) {
    rpc.Send(Begin(1, a, Chunks::kAllowed) + Begin(2, b, Chunks::kAllowed) + Chunk(2, b, 0, 5));
    rpc.Send(Chunk(1, a, 0, 1000001));
    rpc.Send(Chunk(1, a, 1000001, a.inputs[0].data.size() - 1000001) + Chunk(2, b, 5, 7));
    Results results = ReadReplies(rpc, 2);
    EXPECT_TRUE(IsEchoOf(a, results[1]) && IsEchoOf(b, results[2]));
  }
}

TEST_F(Rpc, StreamFailsOnlyTheCallWithABadUpload) {
  const OpCall call = EchoCall(3);
  const OpCall longer = EchoCall(4);
  FakeRpc rpc = Open(methods::kRunOpStream);
  for (uint64_t id = 1; id <= 5; ++id) rpc.Send(Begin(id, call, Chunks::kAllowed));
  rpc.Send(Chunk(1, call, 4, 8) + Chunk(1, call, 0, 4) + Chunk(2, longer, 0, 16) +
           Chunk(3, call, 0, 12, 9) + Cancel(4) + Cancel(99));
  rpc.Send(Begin(6, {"Probe", call.inputs, {{"unknown", true}}}, Chunks::kAllowed));
  rpc.Send(std::nullopt);
  Results results = ReadReplies(rpc, 6);
  EXPECT_THAT(results[1],
              IsInvalid("got 8 bytes at offset 4, but expected at most 12 at offset 0"));
  EXPECT_THAT(results[2], IsInvalid("got 16 bytes"));
  EXPECT_THAT(results[3], IsInvalid("input 9, which awaits none"));
  EXPECT_THAT(results[4], FailsWith(Code::kCancelled, "cancelled"));
  EXPECT_THAT(results[5], IsInvalid("ended before the call's last chunk"));
  EXPECT_THAT(results[6], IsInvalid("unknown attribute"));
  EXPECT_THAT(rpc.status(), IsOk());
}

TEST_F(Rpc, HalfSentUploadsRefuseOthersOnlyUntilTheyTimeOut) {
  const OpCall big = {"Probe", {Zeros(DType::kInt32, {6 << 20})}};  // 24 of the 64 MiB.
  FakeRpc rpc = Open(methods::kRunOpStream);
  for (uint64_t id = 1; id <= 3; ++id)
    rpc.Send(Begin(id, big, Chunks::kAllowed) + Chunk(id, big, 0, 4));
  EXPECT_THAT(ReadReplies(rpc, 1)[3],
              FailsWith(Code::kResourceExhausted, "48 MiB of the memory limit"));
  rpc.TickAfter(minutes(2));
  EXPECT_THAT(ReadReplies(rpc, 2)[1], FailsWith(Code::kDeadlineExceeded, "less than 64 KiB"));
  EXPECT_EQ(echo_.MemoryInUse(), 0);
  rpc.TickAfter(minutes(20));
  EXPECT_THAT(rpc.status(), FailsWith(Code::kDeadlineExceeded, "idle"));
}

TEST_F(Rpc, StreamCallsAreCancelledAndTimedOutOneByOne) {
  FakeRpc rpc = Open(methods::kRunOpStream);
  rpc.Send(Begin(1, EndlessCall()) + Begin(2, EndlessCall(), Chunks::kRefused, 1) +
           Begin(3, EchoCall(1)));
  Results results = ReadReplies(rpc, 2);
  EXPECT_EQ(results[2].status().code(), Code::kDeadlineExceeded);
  EXPECT_THAT(results[3], IsOk());
  rpc.Send(Cancel(1));
  EXPECT_EQ(ReadReplies(rpc, 1)[1].status().code(), Code::kCancelled);
}

TEST_F(Rpc, AProtocolErrorEndsTheWholeStream) {
  std::string too_many;
  for (int i = 0; i < 1025; ++i) too_many += Cancel(9);
  const std::pair<std::string, const char*> errors[] = {
      {Begin(1, EchoCall(1)), "call id 1 is still in use"},
      {"\x0a\x7f", "not a valid"},
      {Part(2, [](v1::CallPart&) {}), "has no call"},
      {too_many, "limit of 1024"}};
  for (const auto& [message, text] : errors) {
    FakeRpc rpc = Open(methods::kRunOpStream);
    rpc.Send(Begin(1, EndlessCall()));
    rpc.Send(message);
    while (rpc.Receive()) {
    }
    EXPECT_THAT(std::string(rpc.status().message()), ::testing::HasSubstr(text));
  }
}

TEST_F(Rpc, StreamLimitsUnansweredCallsAndStopsReadingWhileAnswersPileUp) {
  FakeRpc rpc = Open(methods::kRunOpStream);
  for (uint64_t id = 0; id <= 1024; ++id) rpc.Send(Begin(id, EchoCall(1), Chunks::kAllowed));
  EXPECT_THAT(ReadReplies(rpc, 1)[1024],
              FailsWith(Code::kResourceExhausted, "1024 unanswered calls"));
  uint64_t id = 2000;
  while (rpc.state().is_reading) rpc.Send(Begin(id++, EchoCall(1)));
  EXPECT_EQ(id - 2000, 1025);  // One is being written.
  EXPECT_EQ(rpc.Vanish().code(), Code::kCancelled);
}

TEST_F(Rpc, ADrainLetsAStreamsCallsFinish) {
  const OpCall call = EchoCall(1);
  FakeRpc rpc = Open(methods::kRunOpStream);
  rpc.Send(Begin(1, call, Chunks::kAllowed));
  echo_.host.phase = RpcHost::Phase::kDraining;
  rpc.Send(Begin(2, call) + Chunk(1, call, 0, 4));
  Results results = ReadReplies(rpc, 2);
  EXPECT_TRUE(IsEchoOf(call, results[1]));
  EXPECT_EQ(results[2].status().code(), Code::kUnavailable);
  EXPECT_EQ(rpc.status().code(), Code::kUnavailable);
}

TEST_F(Rpc, StreamsRaceWithTheirWorkers) {
  const auto play = [this](uint32_t seed) {
    std::mt19937 random(seed);
    for (int round = 0; round < 15; ++round) {
      FakeRpc rpc = Open(methods::kRunOpStream);
      std::vector<OpCall> calls;
      for (int id = 0; id < 12; ++id) {
        rpc.Send(
            Begin(id, calls.emplace_back(EchoCall(static_cast<int32_t>(random() % 9000), id))));
        rpc.TickAfter(minutes(0));
      }
      if (round % 2 == 0) {
        for (const auto& [id, result] : ReadReplies(rpc, calls.size()))
          EXPECT_TRUE(IsEchoOf(calls[id], result));
      }
      EXPECT_EQ(rpc.Vanish().code(), Code::kCancelled);
    }
  };
  const std::array players = {std::jthread(play, 1), std::jthread(play, 2), std::jthread(play, 3)};
}

}  // namespace
}  // namespace opserve::testing
