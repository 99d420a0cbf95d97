#include <string>
#include <vector>

#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using enum DType;

template <int kSpatialRank>
Calls GridSamplerCalls(DType dtype, Random& random) {
  Calls calls;
  for (const std::string mode : {"nearest", "bilinear", "bicubic"}) {
    for (const std::string padding : {"zeros", "border", "reflection"}) {
      const auto images = static_cast<int64_t>(calls.size() % 4);
      Dims x = {images, 3, 1 + images % 3, 5};
      Dims grid = {images, 3, 47, kSpatialRank};
      if (kSpatialRank == 3) {
        x.push_back(4);
        grid.insert(grid.begin() + 1, 2);
      }
      calls.push_back(
          CallOf({RandomTensor(dtype, x, 100, random), RandomTensor(dtype, grid, 2, random)},
                 {{"interpolation_mode", mode},
                  {"padding_mode", padding},
                  {"align_corners", random() % 2 == 0}}));
    }
  }
  return calls;
}

// Regions that are inside, partly and far outside, reversed, and huge.
std::vector<Tensor> ImagesAndRegions(DType dtype, int64_t channels, Random& random) {
  return {RandomTensor(dtype, {2, channels, 6, 9}, 100, random),
          TensorOf(dtype, {5, 5}, {1,  1,  2, 9, 7, 0, -4, -3, 5.5,  30,   1,   90, 90,
                                   99, 99, 0, 8, 8, 2, 3,  1,  -6e4, -6e4, 6e4, 6e4})};
}

Calls RoiAlignCalls(DType dtype, Random& random) {
  Calls calls;
  for (int64_t i = 0; i < 6; ++i) {
    calls.push_back(CallOf(ImagesAndRegions(dtype, i * i, random),
                           {{"spatial_scale", 0.5F},
                            {"pooled_height", 1 + i},
                            {"pooled_width", int64_t{3}},
                            {"sample_num", i / 2},
                            {"roi_end_mode", i % 3},
                            {"pool_mode", std::string(i % 2 == 0 ? "max" : "avg")}}));
  }
  return calls;
}

Calls MaxRoiPoolCalls(DType dtype, Random& random) {
  Calls calls;
  for (const int64_t channels : {0, 1, 40}) {
    calls.push_back(CallOf(ImagesAndRegions(dtype, channels, random),
                           {{"pooled_shape", std::vector<int64_t>{4, 3}}}));
  }
  return calls;
}

Calls AxisResizeCalls(DType dtype, Random& random) {
  const auto x = [&](const Dims& shape) {
    return Named("x", RandomTensor(dtype, shape, 100, random));
  };
  const Tensor scales = Named("scales", F32({3}, {1, 2.5F, 0.6F}));
  const Tensor sizes = Named("sizes", I64({3}, {3, 2, 11}));
  Calls calls = {CallOf({x({0, 2, 3}), scales}), CallOf({x({3, 2, 11}), sizes}),
                 CallOf({x({2, 5, 7}), scales}),
                 CallOf({x({2, 5, 7}), Named("sizes", I32({2}, {4, 9}))},
                        {{"axes", std::vector<int64_t>{-1, 1}},
                         {"keep_aspect_ratio_policy", std::string("not_smaller")}})};
  if (KindOf(dtype) != DTypeKind::kFloat) return calls;
  for (const std::string mode : {"nearest", "linear", "cubic"}) {
    calls.push_back(CallOf({x({3, 20, 500}), scales}, {{"mode", mode}, {"antialias", true}}));
    const Tensor roi =
        TensorOf(mode == "cubic" ? kDouble : kFloat, {6}, {0, -0.5, 0.25, 1, 1, 1.5});
    calls.push_back(CallOf(
        {x({2, 5, 7}), Named("roi", roi), sizes},
        {{"mode", mode}, {"coordinate_transformation_mode", std::string("tf_crop_and_resize")}}));
  }
  return calls;
}

const bool kSamplingPlansAdded = AddSweepPlans({
    {.op_type = "GridSampler2D", .make_calls = GridSamplerCalls<2>},
    {.op_type = "GridSampler3D", .make_calls = GridSamplerCalls<3>},
    {.op_type = "ROIAlign", .make_calls = RoiAlignCalls, .refused_port = "rois_n"},
    {.op_type = "MaxRoiPool", .make_calls = MaxRoiPoolCalls},
    {.op_type = "Resize", .make_calls = AxisResizeCalls},
});

}  // namespace
}  // namespace opserve::testing
