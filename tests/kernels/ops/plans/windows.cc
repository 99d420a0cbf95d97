#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using enum DType;
using Settings = std::vector<int64_t>;

// Sums of their products are exact, in whatever order a SIMD target takes them.
Tensor SmallWholeNumbers(DType dtype, const Dims& shape, Random& random) {
  std::vector<Number> values(ElementCount(shape).value());
  for (Number& value : values) value = static_cast<long double>(random() % 7) - 3;
  return TensorOf(dtype, shape, values);
}

// Gives settings for NCHW the order of a layout. A depth repeats the height's.
struct SweptLayout {
  Settings operator()(Settings values, int64_t most_depth = INT64_MAX) const {
    if (is_3d) values.insert(values.begin() + 2, std::min(values[2], most_depth));
    if (has_channels_last) std::rotate(values.begin() + 1, values.begin() + 2, values.end());
    return values;
  }
  Dims Shape(const Settings& dims, int64_t most_depth = INT64_MAX) const {
    const Settings ordered = (*this)(dims, most_depth);
    return {ordered.begin(), ordered.end()};
  }
  Settings Pads(Settings pads) const {
    if (is_3d) pads.insert(pads.begin(), {pads[0], pads[1]});
    return pads;
  }
  std::string name() const {
    return has_channels_last ? (is_3d ? "NDHWC" : "NHWC") : (is_3d ? "NCDHW" : "NCHW");
  }

  bool is_3d;
  bool has_channels_last;
};

template <bool kIs3d, bool kIsTransposed>
Calls ConvolutionCalls(DType dtype, Random& random) {
  struct Shapes {
    Settings x;
    int64_t y_channels;
    int64_t groups;
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    Settings pads;
  };
  std::vector<Shapes> all = {
      {{0, 2, 3, 3}, 2, 1, 1, 1, 1, {0, 0, 0, 0}}, {{1, 0, 3, 3}, 2, 1, 2, 1, 1, {0, 0, 0, 0}},
      {{2, 5, 3, 7}, 3, 1, 1, 1, 1, {0, 0, 0, 0}}, {{2, 4, 5, 6}, 6, 2, 3, 2, 1, {1, 0, 2, 1}},
      {{1, 3, 6, 9}, 3, 3, 3, 1, 2, {2, 2, 1, 3}}, {{1, 2, 7, 5}, 1, 1, 2, 3, 1, {-1, -1, -1, -1}}};
  if (dtype == kFloat && !kIs3d) {
    all.push_back({{1, 70, 12, 13}, 67, 1, 3, 1, 1, {1, 1, 1, 1}});
    all.push_back({{1, 3, 70, 70}, 3, 3, 3, 1, 1, {1, 1, 1, 1}});
  }
  Calls calls;
  for (const Shapes& each : all) {
    const SweptLayout layout = {kIs3d, random() % 2 == 0};
    const int64_t many = kIsTransposed ? each.x[1] : each.y_channels;
    const int64_t few = (kIsTransposed ? each.y_channels : each.x[1]) / each.groups;
    Tensor filter =
        SmallWholeNumbers(dtype, layout.Shape({many, few, each.kernel, each.kernel}), random);
    if (layout.has_channels_last) filter.format = kIs3d ? Format::kNdhwc : Format::kNhwc;
    std::vector<Tensor> inputs = {SmallWholeNumbers(dtype, layout.Shape(each.x), random), filter};
    if (calls.size() % 3 != 0)
      inputs.push_back(SmallWholeNumbers(dtype, {each.y_channels}, random));
    if (kIsTransposed) {
      inputs.insert(inputs.begin(),
                    Zeros(calls.size() % 2 == 0 ? kInt32 : kInt64, {kIs3d ? 5 : 4}));
    }
    calls.push_back(
        CallOf(std::move(inputs), {{"strides", layout({1, 1, each.stride, each.stride})},
                                   {"dilations", layout({1, 1, each.dilation, each.dilation})},
                                   {"pads", layout.Pads(each.pads)},
                                   {"groups", each.groups},
                                   {"data_format", layout.name()}}));
  }
  return calls;
}

template <bool kIs3d>
Calls PoolCalls(DType dtype, Random& random) {
  Calls calls;
  for (const Settings& shape : std::vector<Settings>{
           {0, 2, 3, 3}, {1, 2, 2, 0}, {1, 1, 2, 2}, {2, 3, 7, 9}, {1, 9, 40, 67}}) {
    for (const bool has_channels_last : {false, true}) {
      const SweptLayout layout = {kIs3d, has_channels_last};
      const Settings pads = has_channels_last ? Settings(4, -1) : Settings{1, 0, 2, 3};
      calls.push_back(CallOf({RandomTensor(dtype, layout.Shape(shape, 3), 100, random)},
                             {{"ksize", layout({1, 1, 3, 2})},
                              {"strides", layout({1, 1, 2, 1})},
                              {"pads", layout.Pads(pads)},
                              {"ceil_mode", random() % 2 == 0},
                              {"data_format", layout.name()}}));
    }
  }
  return calls;
}

const bool kWindowPlansAdded = AddSweepPlans({
    {.op_type = "Conv2D", .make_calls = ConvolutionCalls<false, false>, .refused_port = "offset_w"},
    {.op_type = "Conv3D", .make_calls = ConvolutionCalls<true, false>, .refused_port = "offset_w"},
    {.op_type = "Conv2DTranspose",
     .make_calls = ConvolutionCalls<false, true>,
     .dtype_port = 1,
     .refused_port = "offset_w"},
    {.op_type = "Conv3DTranspose",
     .make_calls = ConvolutionCalls<true, true>,
     .dtype_port = 1,
     .refused_port = "offset_w"},
    {.op_type = "MaxPoolV3", .make_calls = PoolCalls<false>},
    {.op_type = "AvgPoolV2", .make_calls = PoolCalls<false>},
    {.op_type = "MaxPool3DWithArgmax", .make_calls = PoolCalls<true>},
    {.op_type = "AvgPool3D", .make_calls = PoolCalls<true>},
});

}  // namespace
}  // namespace opserve::testing
