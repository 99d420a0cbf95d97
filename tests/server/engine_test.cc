// The pipeline, above all with operators that misbehave.
#include <cstring>
#include <future>
#include <latch>

#include "cpu_kernel_utils.h"
#include "opserve/kernel_memory.h"
#include "tests/support/scripted_op.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using Code = absl::StatusCode;

constexpr int64_t kHuge = int64_t{1} << 40;

OpCall ProbeCall(int64_t elements = 3) { return {"Probe", {Zeros(DType::kFloat, {elements})}}; }

auto LeavesShape(const std::vector<int64_t>& dims) {
  return [dims](KernelContext& ctx) {
    ctx.Output(0)->GetTensorShape()->SetDimSizes(dims);
    return 0U;
  };
}

TEST(Engine, SuggestsNearNames) {
  EXPECT_THAT(ScriptedEngine({}).engine.Run({"prob"}),
              FailsWith(Code::kNotFound, "unknown operator \"prob\"; did you mean Probe?"));
}

TEST(Engine, DistrustsShapeFunctions) {
  const auto throws = [](ge::Operator&) -> ge::graphStatus { throw std::out_of_range("at 9"); };
  const auto refuses = [](ge::Operator&) { return ge::GRAPH_FAILED; };
  const auto gives_strings = [](ge::Operator& op) {
    return op.UpdateOutputDesc("y", ge::TensorDesc(ge::Shape(), ge::FORMAT_ND, ge::DT_STRING));
  };
  EXPECT_THAT(RunScript({.infer = Infers({2, -3})}),
              IsInvalid("output \"y\": as inferred: shape [2,-3]"));
  EXPECT_THAT(RunScript({.infer = Infers({kHuge, kHuge})}), IsInvalid("too many elements"));
  EXPECT_THAT(RunScript({.infer = Infers({-1, -1}, {{0, kHuge}, {0, kHuge}})}),
              IsInvalid("too many elements"));
  EXPECT_THAT(RunScript({.infer = Infers(std::vector<int64_t>(33, 1))}), IsInvalid("rank 33"));
  EXPECT_THAT(RunScript({.infer = Infers({-1}, {{0, -1}})}), IsInvalid("no size or range"));
  EXPECT_THAT(
      RunScript({.op_info = {{"subTypeOfInferShape", "1"}}, .infer = Infers({-1}, {{0, 4}})}),
      IsInvalid("size is not known"));
  EXPECT_THAT(RunScript({.infer = gives_strings}), IsInvalid("would have dtype"));
  EXPECT_THAT(RunScript({.infer = throws}),
              FailsWith(Code::kInternal, "shape function threw an exception: at 9"));
  EXPECT_THAT(RunScript({.verify = refuses, .infer = throws}),
              IsInvalid("the verifier refused, without saying why, the inputs: x float32[3]"));
  EXPECT_THAT(RunScript({.infer = Infers({kHuge})}),
              FailsWith(Code::kResourceExhausted,
                        "Probe: output \"y\" float32[1099511627776]: needs 4 TiB"));
}

TEST(Engine, AShapeFunctionCannotResizeAnInput) {
  const auto infer = [](ge::Operator& op) {
    op.UpdateInputDesc("x", ge::TensorDesc(ge::Shape({1000})));
    return Infers({1})(op);
  };
  const auto compute = [](KernelContext& ctx) { return ctx.Input(0)->NumElements() == 3 ? 0 : 2; };
  EXPECT_THAT(RunScript({.infer = infer, .compute = compute}), IsOk());
}

TEST(Engine, DistrustsKernels) {
  const auto widens = [](KernelContext& ctx) {
    ctx.Output(0)->SetDataType(aicpu::DT_DOUBLE);
    ctx.Output(0)->SetDataSize(24);
    return 0;
  };
  const auto repoints = [](KernelContext& ctx) {
    ctx.Output(0)->SetData(&ctx);
    return 0;
  };
  const auto throws_in_a_block = [](KernelContext& ctx) {
    return aicpu::CpuKernelUtils::ParallelFor(ctx, 50, 1, [](int64_t, int64_t) { throw 7; });
  };
  const auto runs_out = [](KernelContext&) -> uint32_t { throw std::bad_alloc(); };
  EXPECT_THAT(RunScript({.compute = LeavesShape({4})}),
              FailsWith(Code::kInternal, "takes 16 bytes, but 12 were allocated"));
  EXPECT_THAT(RunScript({.compute = LeavesShape({-1})}),
              FailsWith(Code::kInternal, "negative dim"));
  EXPECT_THAT(RunScript({.compute = LeavesShape({kHuge, kHuge})}),
              FailsWith(Code::kInternal, "too many"));
  EXPECT_THAT(RunScript({.compute = widens}), FailsWith(Code::kInternal, "takes 24 bytes"));
  EXPECT_THAT(RunScript({.compute = repoints}), FailsWith(Code::kInternal, "SetData"));
  EXPECT_THAT(RunScript({.compute = throws_in_a_block}),
              FailsWith(Code::kInternal, "the kernel threw"));
  EXPECT_THAT(RunScript({.compute = runs_out}),
              FailsWith(Code::kResourceExhausted, "ran out of memory"));
  EXPECT_THAT(RunScript({.op_info = {{"allocatesOutputs", "True"}}}),
              FailsWith(Code::kInternal, "0 were allocated"));
}

TEST(Engine, RangedOutputsArriveAtTheirMaximumAndShrink) {
  const auto compute = [](KernelContext& ctx) {
    const auto shape = ctx.Output(0)->GetTensorShape();
    EXPECT_TRUE(shape->GetUnknownRank());
    EXPECT_THAT(shape->GetDimSizes(), ElementsAre(5, 2));
    return LeavesShape({1, 2})(ctx);
  };
  // A range for each dim, or only for the unknown ones.
  for (const ShapeFunction& infer :
       {Infers({-1, 2}, {{1, 5}, {2, 2}}), Infers({-1, 2}, {{1, 5}})}) {
    const Tensor y =
        Must(RunScript(
                 {.op_info = {{"subTypeOfInferShape", "3"}}, .infer = infer, .compute = compute}))
            .outputs[0];
    EXPECT_EQ(TypeAndShape(y), "float32[1,2]");
    EXPECT_EQ(y.data.size(), 8);
  }
}

TEST(Engine, KernelsAllocateWithinTheBudget) {
  const auto run = [](int64_t elements, size_t scratch) {
    return RunScript({.op_info = {{"allocatesOutputs", "True"}},
                      .infer = Infers({-1}, {{0, kHuge}}),
                      .compute = [=](KernelContext& ctx) {
                        AllocateScratch(ctx, scratch);  // Ignoring a refusal must not hide it.
                        return AllocateOutput(ctx, 0, {elements}) == nullptr ? 2 : 0;
                      }});
  };
  EXPECT_THAT(Values<float>(Must(run(2, 64)).outputs[0]), ElementsAre(0, 0));
  EXPECT_THAT(run(kHuge, 64), FailsWith(Code::kResourceExhausted, "output \"y\": needs 4 TiB"));
  EXPECT_THAT(run(2, kHuge), FailsWith(Code::kResourceExhausted, "scratch memory: needs 1 TiB"));
}

TEST(Engine, DeclaredOutputsStandInForAShapeFunction) {
  OpCall call = ProbeCall();
  EXPECT_THAT(RunScript({.infer = nullptr}, call), IsInvalid("or declare the outputs"));
  call.outputs = {{.dtype = DType::kInt8, .shape = {5}}};
  EXPECT_EQ(TypeAndShape(Must(RunScript({.infer = nullptr}, call)).outputs[0]), "int8[5]");
  EXPECT_THAT(RunScript({}, call), IsInvalid("is declared as int8[5], but inferred as float32[3]"));
}

TEST(Engine, ADeclarationNeverShowsThroughAShapeFunction) {
  OpCall call = ProbeCall();
  call.outputs = {{.dtype = DType::kInt8, .shape = {3}}};
  const auto shape_only = [](ge::Operator& op) { return InferBroadcastShape(op, {"x"}, "y"); };
  EXPECT_THAT(RunScript({.infer = shape_only}, call), IsInvalid("but inferred as float32[3]"));
  call.outputs = {{.dtype = DType::kFloat, .shape = {3}}};
  EXPECT_THAT(RunScript({.infer = Infers({-1})}, call), IsInvalid("no size or range"));
  EXPECT_THAT(RunScript({.infer = Infers({-1}, {{0, 2}})}, call),
              IsInvalid("inferred as float32[0..2]"));
  EXPECT_THAT(RunScript({.infer = Infers({-1}, {{0, 3}})}, call), IsOk());
}

TEST(Engine, ADeclarationSizesWhatAPluginLeavesUnbounded) {
  OpCall call = ProbeCall();
  call.outputs = {{.dtype = DType::kFloat, .shape = {5}}};
  const auto run = [&](const ShapeFunction& infer) {
    return RunScript({.infer = infer, .origin = OpOrigin::kPlugin}, call);
  };
  EXPECT_EQ(TypeAndShape(Must(run(Infers({-1}))).outputs[0]), "float32[5]");
  EXPECT_EQ(TypeAndShape(Must(run(Infers({-1}, {{0, 9}}))).outputs[0]), "float32[9]");
  EXPECT_THAT(run(Infers({-1, 2})), IsInvalid("but inferred as"));
}

TEST(Engine, AKernelShapedOutputHasMemoryOnlyIfItIsBounded) {
  const auto size_seen = [](int64_t max) {
    uint64_t size = 0;
    const auto compute = [&](KernelContext& ctx) {
      size = ctx.Output(0)->GetDataSize();
      return LeavesShape({0})(ctx);
    };
    Must(RunScript({.op_info = {{"subTypeOfInferShape", "4"}},
                    .infer = Infers({-1}, {{0, max}}),
                    .compute = compute}));
    return size;
  };
  EXPECT_EQ(size_seen(5), 20);
  EXPECT_EQ(size_seen(-1), 0);
}

TEST(Engine, NoEarlierBytesReachAnOutput) {
  const auto copy_scratch = [](KernelContext& ctx) {
    const size_t size = ctx.Output(0)->GetDataSize();
    std::memcpy(ctx.Output(0)->GetData(), AllocateScratch(ctx, size).get(), size / 2);
    return 0;
  };
  ScriptedEngine scripted({.compute = copy_scratch});
  for (const int64_t elements : {3, 700000}) {
    {
      const std::array dirty = {Must(scripted.memory.Allocate(elements * 4)),
                                Must(scripted.memory.Allocate(elements * 4))};
      for (const Buffer& buffer : dirty) std::memset(buffer.data(), 0xAB, buffer.size());
    }
    const Tensor y = Must(scripted.engine.Run(ProbeCall(elements))).outputs[0];
    EXPECT_EQ(std::ranges::count(y.data.As<uint32_t>(), 0), elements);
  }
}

TEST(Engine, PluginsWriteOnlyToTheirOwnViewOfASharedInput) {
  const auto scribble = [](KernelContext& ctx) {
    std::memset(ctx.Input(0)->GetData(), 0xFF, ctx.Input(0)->GetDataSize());
    return 0;
  };
  const OpCall call = ProbeCall();
  EXPECT_THAT(RunScript({.compute = scribble, .origin = OpOrigin::kPlugin}, call), IsOk());
  EXPECT_THAT(Values<float>(call.inputs[0]), Each(0));
}

TEST(Engine, AlignsInputs) {
  OpCall call = ProbeCall(4);
  call.inputs[0].data = Zeros(DType::kInt8, {17}).data.Slice(1, 16);
  const auto misalignment = [](KernelContext& ctx) {
    return reinterpret_cast<uintptr_t>(ctx.Input(0)->GetData()) % 64;
  };
  EXPECT_THAT(RunScript({.compute = misalignment}, call), IsOk());
}

TEST(Engine, InfersABuiltInAgainOnlyForACallThatDiffers) {
  int inferences = 0;
  const auto reads_x_if_short = [&](ge::Operator& op) {
    ++inferences;
    ge::Tensor x;
    if (op.GetInputDesc("x").GetShape().GetShapeSize() != 1) return Infers({7})(op);
    op.GetInputConstData("x", x);
    return Infers({static_cast<int64_t>(*reinterpret_cast<const float*>(x.GetData()))})(op);
  };
  const ScriptedEngine scripted({.infer = reads_x_if_short});
  const auto inferred = [&](Tensor x) {
    const OpResult result = Must(scripted.engine.Run({"Probe", {std::move(x)}}));
    return std::pair(result.outputs[0].shape[0], std::exchange(inferences, 0));
  };
  EXPECT_THAT(inferred(F32({2}, {1, 2})), FieldsAre(7, 1));
  EXPECT_THAT(inferred(F32({2}, {3, 4})), FieldsAre(7, 0));
  EXPECT_THAT(inferred(F32({1}, {3})), FieldsAre(3, 1));
  EXPECT_THAT(inferred(F32({1}, {4})), FieldsAre(4, 1));
  EXPECT_THAT(inferred(F32({1}, {3})), FieldsAre(3, 0));
  EXPECT_THAT(inferred(F32({2, 1}, {1, 2})), FieldsAre(7, 1));
  EXPECT_THAT(inferred(Zeros(DType::kInt32, {2})), FieldsAre(7, 1));
}

TEST(Engine, RecordsTheValuesThatInferenceRead) {
  const auto reads_x = [](ge::Operator& op) {
    ge::Tensor x;
    const bool is_known = op.GetInputConstData("x", x) == ge::GRAPH_SUCCESS;
    return Infers({is_known ? static_cast<int64_t>(x.GetSize()) : -1})(op);
  };
  const auto values_read = [](const Engine& engine) {
    const auto op = Must(engine.registry().Find("Probe"));
    return Must(engine.Infer(*op, ProbeCall(), Cancellation())).values_read;
  };
  EXPECT_THAT(values_read(ScriptedEngine({}).engine), ElementsAre());
  const ScriptedEngine scripted({.infer = reads_x});
  EXPECT_THAT(values_read(scripted.engine), ElementsAre(0));
  EXPECT_EQ(TypeAndShape(Must(scripted.engine.Infer(ProbeCall()))[0]), "float32[12]");
  EXPECT_EQ(TypeAndShape(Must(scripted.engine.Infer({"Probe", {{.dtype = DType::kFloat}}}))[0]),
            "float32[?]");
}

bool RunsWhereItArrived(const Script& script) {
  const Cancellation cancellation;
  std::promise<std::thread::id> finished_on;
  const ScriptedEngine scripted(script);
  scripted.engine.Submit(ProbeCall(), cancellation, [&](const absl::StatusOr<OpResult>& result) {
    EXPECT_THAT(result, IsOk());
    finished_on.set_value(std::this_thread::get_id());
  });
  return finished_on.get_future().get() == std::this_thread::get_id();
}

TEST(Engine, OnlyACheapBuiltInRunsWhereItArrived) {
  EXPECT_TRUE(RunsWhereItArrived({}));
  EXPECT_FALSE(RunsWhereItArrived({.infer = Infers({1000000})}));
  EXPECT_FALSE(RunsWhereItArrived({.origin = OpOrigin::kPlugin}));
}

TEST(Engine, CancellationStopsAtTheNextBlock) {
  Cancellation cancellation;
  int blocks = 0;
  const auto compute = [&](KernelContext& ctx) {
    aicpu::CpuKernelUtils::ParallelFor(ctx, 100, 1, [&](int64_t, int64_t) {
      if (++blocks == 3) cancellation.Cancel();
    });
    EXPECT_TRUE(aicpu::CpuKernelUtils::IsCancelled(ctx));
    return 0;  // Even so, half a result must not pass for a whole one.
  };
  const ScriptedEngine scripted({.compute = compute, .threads = 1});
  EXPECT_THAT(scripted.engine.Run(ProbeCall(), cancellation), FailsWith(Code::kCancelled, "Probe"));
  EXPECT_THAT(scripted.engine.Run(ProbeCall(), Cancellation(Clock::now())),
              FailsWith(Code::kDeadlineExceeded, "Probe"));
  EXPECT_EQ(blocks, 3);
  EXPECT_EQ(scripted.memory.usage().in_use, 0);
}

TEST(Engine, QueueIsBoundedAndCancelledCallsNeverRun) {
  std::latch running(1);
  std::latch release(1);
  const auto compute = [&](KernelContext&) {
    running.count_down();
    release.wait();
    return 0;
  };
  std::array<Cancellation, 3> cancellations;
  std::array<std::promise<Code>, 3> codes;
  const ScriptedEngine scripted(
      {.compute = compute, .origin = OpOrigin::kPlugin, .threads = 1, .max_queued = 1});
  for (size_t i = 0; i < 3; ++i) {
    scripted.engine.Submit(ProbeCall(), cancellations[i],
                           [&, i](const absl::StatusOr<OpResult>& result) {
                             codes[i].set_value(result.status().code());
                           });
    running.wait();
  }
  EXPECT_EQ(codes[2].get_future().get(), Code::kResourceExhausted);
  cancellations[1].Cancel();
  release.count_down();
  EXPECT_EQ(codes[0].get_future().get(), Code::kOk);
  EXPECT_EQ(codes[1].get_future().get(), Code::kCancelled);
}

TEST(Engine, APluginsSmallRequestForMuchWorkDoesNotHoldUpShortCalls) {
  std::latch running(1);
  std::latch release(1);
  const auto compute = [&](KernelContext&) {
    running.count_down();
    release.wait();
    return 0;
  };
  const Cancellation cancellation;
  ScriptedEngine scripted(
      {.infer = Infers({1000000}), .compute = compute, .origin = OpOrigin::kPlugin, .threads = 1});
  std::promise<void> done;
  scripted.engine.Submit(ProbeCall(), cancellation, [&](const absl::StatusOr<OpResult>& result) {
    EXPECT_THAT(result, IsOk());
    done.set_value();
  });
  running.wait();
  scripted.pool.Post(1, [&] { release.count_down(); });
  done.get_future().wait();
}

}  // namespace
}  // namespace opserve::testing
