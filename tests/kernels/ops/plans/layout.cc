#include "kernels/loops/blocks.h"
#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

// Makes the inputs of one operator's calls.
struct LayoutInputs {
  DType dtype;
  Random& random;

  Tensor Of(const Dims& shape) const { return RandomTensor(dtype, shape, 100, random); }

  // Either index dtype, at random.
  Tensor List(const std::vector<int64_t>& values) const {
    const Dims shape = {std::ssize(values)};
    return random() % 2 == 0 ? I64(shape, values) : I32(shape, {values.begin(), values.end()});
  }

  Tensor Scalar(int64_t value) const {
    Tensor tensor = List({value});
    tensor.shape = {};
    return tensor;
  }

  // The copy sees only element sizes, so two dtypes are enough to try its blocks.
  bool TriesBlocks() const { return dtype == DType::kFloat || dtype == DType::kComplex128; }

  // Just more than one block's worth of elements.
  int64_t PastABlock() const {
    return aicpu::kBlockCost * 4 / static_cast<int64_t>(SizeOf(dtype)) + 1;
  }
};

template <Calls (*kMake)(const LayoutInputs&)>
Calls WithLayoutInputs(DType dtype, Random& random) {
  return kMake({dtype, random});
}

Calls ReshapeCustCalls(const LayoutInputs& in) {
  return {CallOf({in.Of({}), in.List({1, 1})}), CallOf({in.Of({1}), in.List({})}),
          CallOf({in.Of({0, 3}), in.List({5, 0})}), CallOf({in.Of({0}), in.List({-1, 4})}),
          CallOf({in.Of({3, 5, 7}), in.List({7, -1, 3})})};
}

Calls ReshapeCalls(const LayoutInputs& in) {
  Calls calls = ReshapeCustCalls(in);
  calls.push_back(CallOf({in.Of({3, 6, 7}), in.List({2, -1})},
                         {{"axis", int64_t{-2}}, {"num_axes", int64_t{1}}}));
  calls.push_back(CallOf({in.Of({3}), in.List({1})}, {{"axis", int64_t{1}}}));
  calls.push_back(CallOf({in.Of({3, 6, 7}), in.List({0, -1, 0})}, {{"allowzero", false}}));
  calls.push_back(CallOf({in.Of({3, 6}), in.List({0, 2, 3})}, {{"allowzero", false}}));
  return calls;
}

Calls WholeTensorCalls(const LayoutInputs& in) {
  return {CallOf({in.Of({})}), CallOf({in.Of({3, 0, 1})}), CallOf({in.Of({3, 1, 7})})};
}

Calls WholeTensorCallsWith(const LayoutInputs& in, const AttrMap& attrs) {
  Calls calls = WholeTensorCalls(in);
  calls.push_back(CallOf({in.Of({1, 5, 1})}, attrs));
  return calls;
}

Calls ShapeCalls(const LayoutInputs& in) {
  return WholeTensorCallsWith(in, {{"dtype", DType::kInt64}});
}

Calls SqueezeCalls(const LayoutInputs& in) {
  return WholeTensorCallsWith(in, {{"axis", int64_t{-1}}});
}

Calls UnsqueezeCalls(const LayoutInputs& in) {
  return WholeTensorCallsWith(in, {{"axes", std::vector<int64_t>{-1, 1}}});
}

Calls ExpandDimsCalls(const LayoutInputs& in) {
  return {CallOf({in.Of({}), in.Scalar(0)}), CallOf({in.Of({0, 3}), in.List({-1})}),
          CallOf({in.Of({3, 5}), in.Scalar(1)})};
}

Calls TransposeCalls(const LayoutInputs& in) {
  Calls calls = {CallOf({in.Of({}), in.List({})}), CallOf({in.Of({3, 0, 2}), in.List({2, 0, 1})}),
                 CallOf({in.Of({3, 5, 7}), in.List({1, -3, 2})}),
                 CallOf({in.Of({2, 17, 33}), in.List({0, 2, 1})})};
  if (in.TriesBlocks()) {
    calls.push_back(CallOf({in.Of({129, in.PastABlock() / 128 + 1}), in.List({1, 0})}));
  }
  return calls;
}

Calls TileCalls(const LayoutInputs& in) {
  Calls calls = {CallOf({in.Of({}), in.List({})}), CallOf({in.Of({2, 3}), in.List({0, 2})}),
                 CallOf({in.Of({3, 1, 7}), in.List({2, 17, 3})})};
  if (in.TriesBlocks()) calls.push_back(CallOf({in.Of({3}), in.List({in.PastABlock() / 2})}));
  return calls;
}

Calls BroadcastToCalls(const LayoutInputs& in) {
  Calls calls = {CallOf({in.Of({}), in.List({})}), CallOf({in.Of({1, 3}), in.List({0, 3})}),
                 CallOf({in.Of({5, 1}), in.List({3, 5, 17})})};
  if (in.TriesBlocks()) calls.push_back(CallOf({in.Of({2, 1}), in.List({2, in.PastABlock()})}));
  return calls;
}

Calls ExpandCalls(const LayoutInputs& in) {
  Calls calls = BroadcastToCalls(in);
  calls.push_back(CallOf({in.Of({4, 1, 3}), in.List({5, 1})}));
  return calls;
}

Calls ConcatCalls(const LayoutInputs& in) {
  Calls calls = {CallOf({in.Of({1}), in.Scalar(0)}),
                 CallOf({in.Of({0, 2}), in.Of({0, 3}), in.Scalar(1)}),
                 CallOf({in.Of({3, 5, 7}), in.Of({3, 0, 7}), in.Of({3, 1, 7}), in.Scalar(-2)})};
  if (in.TriesBlocks()) {
    calls.push_back(CallOf({in.Of({in.PastABlock()}), in.Of({3}), in.Scalar(0)}));
  }
  return calls;
}

Calls PackCalls(const LayoutInputs& in) {
  const AttrMap last = {{"axis", int64_t{-1}}};
  Calls calls = {CallOf({in.Of({})}), CallOf({in.Of({0, 2}), in.Of({0, 2})}),
                 CallOf({in.Of({3, 7}), in.Of({3, 7}), in.Of({3, 7})}, last)};
  if (in.TriesBlocks()) {
    const Dims half = {in.PastABlock() / 2 + 1};
    calls.push_back(CallOf({in.Of(half), in.Of(half)}, last));
  }
  return calls;
}

Calls UnpackCalls(const LayoutInputs& in) {
  const auto call = [&](const Dims& shape, int64_t num, int64_t axis) {
    return CallOf({in.Of(shape)}, {{"num", num}, {"axis", axis}});
  };
  Calls calls = {call({1}, 1, 0), call({2, 0}, 2, 0), call({2, 0}, 0, 1), call({3, 5, 7}, 5, -2)};
  if (in.TriesBlocks()) calls.push_back(call({in.PastABlock() / 2 + 1, 2}, 2, 1));
  return calls;
}

Calls SplitCalls(const LayoutInputs& in) {
  const auto call = [&](const Dims& shape, int64_t parts, int64_t axis) {
    return CallOf({in.Scalar(axis), in.Of(shape)}, {{"num_split", parts}});
  };
  Calls calls = {call({1}, 1, 0), call({0, 2}, 3, 0), call({3, 9, 7}, 3, -2)};
  if (in.TriesBlocks()) calls.push_back(call({in.PastABlock() + 1}, 2, 0));
  return calls;
}

Calls SplitVCalls(const LayoutInputs& in) {
  const auto call = [&](const Dims& shape, const std::vector<int64_t>& sizes, int64_t axis) {
    return CallOf({in.Of(shape), in.List(sizes), in.Scalar(axis)},
                  {{"num_split", int64_t{std::ssize(sizes)}}});
  };
  Calls calls = {call({1}, {-1}, 0), call({0, 2}, {1, 1}, 1), call({3, 9, 7}, {2, 0, -1, 1}, -2)};
  if (in.TriesBlocks()) calls.push_back(call({in.PastABlock()}, {1, -1}, 0));
  return calls;
}

Calls SliceCalls(const LayoutInputs& in) {
  const auto call = [&](const Dims& shape, const std::vector<int64_t>& offsets,
                        const std::vector<int64_t>& sizes) {
    return CallOf({in.Of(shape), in.List(offsets), in.List(sizes)});
  };
  Calls calls = {call({}, {}, {}), call({3, 2}, {3, 0}, {0, -1}),
                 call({3, 5, 7}, {1, -4, -6}, {-1, 3, -1})};
  if (in.TriesBlocks()) calls.push_back(call({in.PastABlock() + 1}, {1}, {-1}));
  return calls;
}

Calls StridedSliceCalls(const LayoutInputs& in) {
  const auto call = [&](const Dims& shape, const std::vector<int64_t>& begin,
                        const std::vector<int64_t>& end, const std::vector<int64_t>& strides,
                        const AttrMap& masks = {}) {
    return CallOf({in.Of(shape), in.List(begin), in.List(end), in.List(strides)}, masks);
  };
  Calls calls = {call({}, {}, {}, {}), call({3, 2}, {2}, {1}, {1}),
                 call({5, 6, 37}, {-3, 4, 1}, {4, -5, 99}, {1, -1, 2}),
                 call({3, 5, 7}, {-1, 0, 0, 0}, {0, 0, 0, 0}, {1, 1, 1, -2},
                      {{"shrink_axis_mask", int64_t{1}},
                       {"ellipsis_mask", int64_t{2}},
                       {"new_axis_mask", int64_t{4}},
                       {"begin_mask", int64_t{8}},
                       {"end_mask", int64_t{8}}})};
  if (in.TriesBlocks()) calls.push_back(call({in.PastABlock() + 1}, {-1}, {0}, {-1}));
  return calls;
}

Calls StridedSliceV2Calls(const LayoutInputs& in) {
  Calls calls = {CallOf({in.Of({}), in.List({}), in.List({})}),
                 CallOf({in.Of({3, 2}), in.List({2}), in.List({1})}),
                 CallOf({in.Of({5, 6, 37}), in.List({1, 4}), in.List({99, -5}), in.List({-1, 1}),
                         in.List({2, -1})})};
  if (in.TriesBlocks()) {
    calls.push_back(CallOf({in.Of({in.PastABlock() + 1}), in.List({1}), in.List({INT32_MAX})}));
  }
  return calls;
}

Calls PadCalls(const LayoutInputs& in) {
  const auto in_mode = [](const char* mode) { return AttrMap{{"mode", std::string(mode)}}; };
  Calls calls = {CallOf({in.Of({}), in.List({})}),
                 CallOf({in.Of({0, 2}), in.List({1, 2, 0, 0})}),
                 CallOf({in.Of({3, 2}), in.List({-1, -2, 0, 1})}),
                 CallOf({in.Of({3, 5, 7}), in.List({1, -2, 0, 2, 1, 3}), in.Of({})},
                        {{"paddings_contiguous", false}}),
                 CallOf({in.Of({3, 5}), in.List({2, 1, -1, 3})}, in_mode("reflect")),
                 CallOf({in.Of({3, 5}), in.List({4, -1, 2, 9})}, in_mode("edge"))};
  if (in.TriesBlocks()) {
    calls.push_back(CallOf({in.Of({in.PastABlock() / 64, 62}), in.List({1, 1, 1, 1})}));
  }
  return calls;
}

Calls FillCalls(const LayoutInputs& in) {
  Calls calls = {CallOf({in.List({}), in.Of({})}), CallOf({in.List({3, 0}), in.Of({1})}),
                 CallOf({in.List({3, 5, 7}), in.Of({})})};
  if (in.TriesBlocks()) calls.push_back(CallOf({in.List({in.PastABlock()}), in.Of({})}));
  return calls;
}

Calls RangeCalls(const LayoutInputs& in) {
  const auto call = [&](long double start, long double limit, long double delta) {
    return CallOf({TensorOf(in.dtype, {}, {start}), TensorOf(in.dtype, {1}, {limit}),
                   TensorOf(in.dtype, {}, {delta})});
  };
  Calls calls = {call(3, 3, 1), call(3, 4, 9), call(1, 127, 2)};
  if (KindOf(in.dtype) != DTypeKind::kUnsigned) calls.push_back(call(100, -100, -3));
  if (in.dtype == DType::kFloat || in.dtype == DType::kInt32) {
    calls.push_back(call(0, aicpu::kBlockCost + 1, 1));
  }
  return calls;
}

const bool kLayoutPlansAdded = AddSweepPlans({
    {.op_type = "ReshapeCust",
     .make_calls = WithLayoutInputs<ReshapeCustCalls>,
     .reference = ReferenceReshape},
    {.op_type = "Reshape", .make_calls = WithLayoutInputs<ReshapeCalls>},
    {.op_type = "Shape", .make_calls = WithLayoutInputs<ShapeCalls>},
    {.op_type = "Identity", .make_calls = WithLayoutInputs<WholeTensorCalls>},
    {.op_type = "Squeeze", .make_calls = WithLayoutInputs<SqueezeCalls>},
    {.op_type = "Unsqueeze", .make_calls = WithLayoutInputs<UnsqueezeCalls>},
    {.op_type = "ExpandDims", .make_calls = WithLayoutInputs<ExpandDimsCalls>},
    {.op_type = "Transpose", .make_calls = WithLayoutInputs<TransposeCalls>},
    {.op_type = "Tile", .make_calls = WithLayoutInputs<TileCalls>},
    {.op_type = "BroadcastTo", .make_calls = WithLayoutInputs<BroadcastToCalls>},
    {.op_type = "Expand", .make_calls = WithLayoutInputs<ExpandCalls>},
    {.op_type = "ConcatV2", .make_calls = WithLayoutInputs<ConcatCalls>},
    {.op_type = "Pack", .make_calls = WithLayoutInputs<PackCalls>},
    {.op_type = "Unpack", .make_calls = WithLayoutInputs<UnpackCalls>},
    {.op_type = "Split", .make_calls = WithLayoutInputs<SplitCalls>, .dtype_port = 1},
    {.op_type = "SplitV", .make_calls = WithLayoutInputs<SplitVCalls>},
    {.op_type = "Slice", .make_calls = WithLayoutInputs<SliceCalls>},
    {.op_type = "StridedSlice", .make_calls = WithLayoutInputs<StridedSliceCalls>},
    {.op_type = "StridedSliceV2", .make_calls = WithLayoutInputs<StridedSliceV2Calls>},
    {.op_type = "PadV3", .make_calls = WithLayoutInputs<PadCalls>},
    {.op_type = "Fill", .make_calls = WithLayoutInputs<FillCalls>, .dtype_port = 1},
    {.op_type = "Range", .make_calls = WithLayoutInputs<RangeCalls>},
});

}  // namespace
}  // namespace opserve::testing
