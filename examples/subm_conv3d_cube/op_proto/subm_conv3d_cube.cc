#include "subm_conv3d_cube.h"

#include <vector>

namespace ge {
namespace {

constexpr size_t kRank = 5;
constexpr size_t kSpatialAxes = 3;
constexpr size_t kChannelAxis = 4;  // Of x and y.
constexpr size_t kFilterInAxis = 3;
constexpr size_t kFilterOutAxis = 4;

// A request to infer shapes may leave any dim unknown, or the rank.
std::vector<int64_t> DimsOf(const TensorDesc& desc) {
  const std::vector<int64_t> dims = desc.GetShape().GetDims();
  return dims == UNKNOWN_RANK ? std::vector<int64_t>(kRank, UNKNOWN_DIM) : dims;
}

}  // namespace

IMPLEMT_VERIFIER(SubMConv3dCube, VerifySubMConv3dCube) {
  const std::vector<int64_t> x = DimsOf(op.get_input_desc_x());
  const std::vector<int64_t> filter = DimsOf(op.get_input_desc_filter());
  if (x.size() != kRank || filter.size() != kRank) {
    OP_LOGE(op.GetName().c_str(),
            "x has rank %zu and filter rank %zu; give both rank 5, as NDHWC and DHWIO", x.size(),
            filter.size());
    return GRAPH_FAILED;
  }
  for (size_t axis = 0; axis < kSpatialAxes; ++axis) {
    if (filter[axis] != UNKNOWN_DIM && filter[axis] % 2 == 0) {
      OP_LOGE(op.GetName().c_str(), "axis %zu of filter has size %ld and so no centre; make it odd",
              axis, filter[axis]);
      return GRAPH_FAILED;
    }
  }
  const int64_t channels = x[kChannelAxis];
  const int64_t expected = filter[kFilterInAxis];
  if (channels != UNKNOWN_DIM && expected != UNKNOWN_DIM && channels != expected) {
    OP_LOGE(op.GetName().c_str(), "x has %ld channels, but axis 3 of filter is for %ld", channels,
            expected);
    return GRAPH_FAILED;
  }
  return GRAPH_SUCCESS;
}

IMPLEMT_INFERFUNC(SubMConv3dCube, InferSubMConv3dCube) {
  const TensorDesc x = op.get_input_desc_x();
  std::vector<int64_t> dims = DimsOf(x);
  dims[kChannelAxis] = DimsOf(op.get_input_desc_filter())[kFilterOutAxis];
  return op.update_output_desc_y(TensorDesc(Shape(dims), x.GetFormat(), DT_FLOAT16));
}

VERIFY_FUNC_REG(SubMConv3dCube, VerifySubMConv3dCube);
INFER_FUNC_REG(SubMConv3dCube, InferSubMConv3dCube);

}  // namespace ge
