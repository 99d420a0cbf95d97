#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

// Makes the inputs of one operator's calls.
struct IndexingInputs {
  DType dtype;
  Random& random;

  Tensor Of(const Dims& shape) const { return RandomTensor(dtype, shape, 2, random); }

  // Either index dtype, at random.
  Tensor Integers(const Dims& shape, const std::vector<int64_t>& values) const {
    return random() % 2 == 0 ? I64(shape, values) : I32(shape, {values.begin(), values.end()});
  }

  Tensor Scalar(int64_t value) const { return Integers({}, {value}); }

  // Uniform in [low, high).
  Tensor Indices(const Dims& shape, int64_t low, int64_t high) const {
    std::vector<int64_t> values(ElementCount(shape).value());
    for (int64_t& value : values) value = low + static_cast<int64_t>(random() % (high - low));
    return Integers(shape, values);
  }

  // Sums of floats are what a change in the order of work would show in.
  bool TriesBlocks() const { return dtype == DType::kFloat || dtype == DType::kDouble; }
};

template <Calls (*kMake)(const IndexingInputs&)>
Calls WithIndexingInputs(DType dtype, Random& random) {
  return kMake({dtype, random});
}

Calls GatherV2Calls(const IndexingInputs& in) {
  const auto call = [&](const Dims& shape, const Dims& indices, int64_t axis, int64_t batch_dims) {
    const int64_t size = shape[axis < 0 ? axis + shape.size() : axis];
    return CallOf({in.Of(shape), in.Indices(indices, -size, size), in.Scalar(axis)},
                  {{"batch_dims", batch_dims}});
  };
  Calls calls = {call({3}, {}, 0, 0), call({0, 2}, {0}, 0, 0), call({3, 0}, {2}, 0, 0),
                 call({3, 5, 7}, {2, 3}, -2, 0), call({3, 5, 7}, {3, 9}, 2, 1)};
  if (in.TriesBlocks()) {
    calls.insert(calls.end(), {call({9}, {8193}, 0, 0), call({2, 16385}, {3}, 0, 0)});
  }
  return calls;
}

Calls GatherNdCalls(const IndexingInputs& in) {
  const auto call = [&](const Dims& shape, const Dims& indices) {
    return CallOf({in.Of(shape), in.Indices(indices, -3, 3)});
  };
  Calls calls = {call({}, {0}), call({3, 4}, {2}), call({3, 4}, {0, 1}), call({3, 4}, {2, 0}),
                 call({3, 5, 7}, {3, 3, 2})};
  if (in.TriesBlocks()) calls.push_back(call({3, 5}, {8193, 2}));
  return calls;
}

Calls GatherElementsCalls(const IndexingInputs& in) {
  const auto call = [&](const Dims& shape, const Dims& index, int64_t dim) {
    return CallOf({in.Of(shape), in.Indices(index, -3, 3)}, {{"dim", dim}});
  };
  Calls calls = {call({3}, {1}, 0), call({3, 4}, {2, 0}, 0), call({3, 5, 7}, {2, 9, 5}, -2)};
  if (in.TriesBlocks()) calls.push_back(call({3, 5}, {3, 2731}, 1));
  return calls;
}

Calls ScatterElementsCalls(const IndexingInputs& in) {
  const auto call = [&](const Dims& shape, const Dims& indices, int64_t axis, const char* how) {
    return CallOf({in.Of(shape), in.Indices(indices, -3, 3), in.Of(indices)},
                  {{"axis", axis}, {"reduction", std::string(how)}});
  };
  Calls calls = {call({3}, {1}, 0, "none"), call({3, 0}, {2, 0}, 0, "none"),
                 call({3, 4}, {0, 4}, 0, "none"), call({3, 5, 7}, {2, 9, 5}, -2, "none")};
  const bool is_quantized = in.dtype >= DType::kQint8 && in.dtype <= DType::kQuint16;
  if (in.dtype != DType::kBool && !is_quantized) {
    calls.insert(calls.end(), {call({3, 5}, {9, 5}, 0, "add"), call({3, 5}, {2, 7}, 1, "mul")});
  }
  if (in.TriesBlocks()) calls.push_back(call({3, 11000}, {3, 11000}, 0, "none"));
  return calls;
}

Calls ScatterNdCalls(const IndexingInputs& in) {
  const auto call = [&](const Dims& indices, const Dims& x, const std::vector<int64_t>& shape) {
    return CallOf({in.Indices(indices, -3, 3), in.Of(x), in.Integers({std::ssize(shape)}, shape)});
  };
  Calls calls = {call({2, 0}, {2}, {}), call({0, 1}, {0, 2}, {3, 2}), call({2, 1}, {2, 0}, {3, 0}),
                 call({2}, {}, {3, 4}), call({3, 3, 2}, {3, 3, 7}, {3, 5, 7})};
  if (in.TriesBlocks()) calls.push_back(call({9, 1}, {9, 4097}, {9, 4097}));
  return calls;
}

Calls OneHotCalls(const IndexingInputs& in) {
  const auto call = [&](Tensor x, int64_t depth, int64_t axis) {
    return CallOf({std::move(x), in.Scalar(depth), in.Of({}), in.Of({1})}, {{"axis", axis}});
  };
  Calls calls = {call(in.Scalar(1), 3, 0), call(in.Indices({0, 2}, 0, 1), 3, 1),
                 call(in.Indices({0}, 0, 3), 0, -1), call(in.Indices({3, 7}, -5, 5), 5, 1),
                 call(MakeTensor<uint8_t>(DType::kUint8, {3}, {0, 255, 4}), 256, -1)};
  if (in.TriesBlocks()) calls.push_back(call(in.Indices({8193}, 0, 9), 9, -1));
  return calls;
}

Calls BincountCalls(const IndexingInputs& in) {
  const auto call = [&](const Dims& shape, int64_t size, const Dims& weights) {
    return CallOf({in.Indices(shape, 0, size + 2), in.Scalar(size), in.Of(weights)});
  };
  Calls calls = {call({}, 3, {}), call({0}, 3, {0}), call({5}, 0, {5}), call({3, 17}, 7, {0}),
                 call({3, 17}, 7, {3, 17})};
  if (in.TriesBlocks()) calls.push_back(call({44001}, 7, {44001}));
  return calls;
}

Calls SegmentSumCalls(const IndexingInputs& in) {
  const auto call = [&](const Dims& shape, const Dims& ids, int64_t segments) {
    return CallOf({in.Of(shape), in.Indices(ids, -segments, segments), in.Scalar(segments)});
  };
  Calls calls = {call({}, {}, 2), call({0, 3}, {0}, 2), call({0, 2}, {0}, 0), call({3, 0}, {3}, 2),
                 call({3, 5, 7}, {3, 5}, 4)};
  if (in.TriesBlocks()) {
    calls.insert(calls.end(), {call({2049, 64}, {2049}, 5), call({1025, 33}, {1025}, 1000)});
  }
  return calls;
}

const bool kIndexingPlansAdded = AddSweepPlans({
    {.op_type = "GatherV2", .make_calls = WithIndexingInputs<GatherV2Calls>},
    {.op_type = "GatherNd", .make_calls = WithIndexingInputs<GatherNdCalls>},
    {.op_type = "GatherElements", .make_calls = WithIndexingInputs<GatherElementsCalls>},
    {.op_type = "ScatterElements", .make_calls = WithIndexingInputs<ScatterElementsCalls>},
    {.op_type = "ScatterNd", .make_calls = WithIndexingInputs<ScatterNdCalls>, .dtype_port = 1},
    {.op_type = "OneHot", .make_calls = WithIndexingInputs<OneHotCalls>, .dtype_port = 2},
    {.op_type = "Bincount", .make_calls = WithIndexingInputs<BincountCalls>, .dtype_port = 2},
    {.op_type = "UnsortedSegmentSum", .make_calls = WithIndexingInputs<SegmentSumCalls>},
});

}  // namespace
}  // namespace opserve::testing
