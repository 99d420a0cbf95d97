#include "subm_conv3d_cube_kernels.h"

#include <Eigen/Core>
#include <algorithm>
#include <vector>

#include "cpu_kernel_utils.h"
#include "status.h"

namespace aicpu {
namespace {

const char* const kOpType = "SubMConv3dCube";
constexpr int64_t kSitesPerTask = 256;

using Half = Eigen::half;

// One spatial axis of x and the filter.
struct Axis {
  int64_t size;
  int64_t taps;

  // At `position`, the taps in [FirstTap, EndTap) fall inside x.
  int64_t FirstTap(int64_t position) const { return std::max<int64_t>(taps / 2 - position, 0); }
  int64_t EndTap(int64_t position) const { return std::min(taps / 2 - position + size, taps); }
  int64_t Offset(int64_t tap) const { return tap - taps / 2; }
};

// A site is a place in the grid of x, [N, D, H, W], counted in row-major order.
class Convolution {
 public:
  Convolution(const Tensor& x, const Tensor& filter) : x_(static_cast<const Half*>(x.GetData())) {
    const std::vector<int64_t> x_dims = x.GetTensorShape()->GetDimSizes();
    const std::vector<int64_t> filter_dims = filter.GetTensorShape()->GetDimSizes();
    depth_ = {x_dims[1], filter_dims[0]};
    height_ = {x_dims[2], filter_dims[1]};
    width_ = {x_dims[3], filter_dims[2]};
    in_channels_ = filter_dims[3];
    out_channels_ = filter_dims[4];
    const auto* weights = static_cast<const Half*>(filter.GetData());
    weights_.assign(weights, weights + filter.NumElements());
  }

  int64_t out_channels() const { return out_channels_; }

  void ComputeSites(int64_t begin, int64_t end, Half* y) const {
    std::vector<float> sums(out_channels_);
    for (int64_t site = begin; site < end; ++site) {
      std::fill(sums.begin(), sums.end(), 0.0F);
      if (IsActive(site)) AddNeighbourhood(site, sums);
      std::transform(sums.begin(), sums.end(), y + site * out_channels_,
                     [](float sum) { return Half(sum); });
    }
  }

 private:
  bool IsActive(int64_t site) const {
    const Half* channels = x_ + site * in_channels_;
    return std::any_of(channels, channels + in_channels_, [](Half x) { return x != Half(0); });
  }

  void AddNeighbourhood(int64_t site, std::vector<float>& sums) const {
    const int64_t w = site % width_.size;
    const int64_t h = site / width_.size % height_.size;
    const int64_t d = site / width_.size / height_.size % depth_.size;
    for (int64_t i = depth_.FirstTap(d); i < depth_.EndTap(d); ++i) {
      for (int64_t j = height_.FirstTap(h); j < height_.EndTap(h); ++j) {
        const int64_t rows_away = depth_.Offset(i) * height_.size + height_.Offset(j);
        for (int64_t k = width_.FirstTap(w); k < width_.EndTap(w); ++k) {
          const int64_t neighbour = site + rows_away * width_.size + width_.Offset(k);
          const int64_t tap = (i * height_.taps + j) * width_.taps + k;
          if (IsActive(neighbour)) AddProduct(neighbour, tap, sums);
        }
      }
    }
  }

  // Adds the site's channels times the tap's matrix.
  void AddProduct(int64_t site, int64_t tap, std::vector<float>& sums) const {
    for (int64_t in = 0; in < in_channels_; ++in) {
      const auto x = static_cast<float>(x_[site * in_channels_ + in]);
      const float* row = &weights_[(tap * in_channels_ + in) * out_channels_];
      for (int64_t out = 0; out < out_channels_; ++out) sums[out] += x * row[out];
    }
  }

  const Half* x_;
  std::vector<float> weights_;
  Axis depth_;
  Axis height_;
  Axis width_;
  int64_t in_channels_;
  int64_t out_channels_;
};

}  // namespace

uint32_t SubMConv3dCubeCpuKernel::Compute(CpuKernelContext& ctx) {
  const Tensor& output = *ctx.Output(0);
  if (output.NumElements() == 0) return KERNEL_STATUS_OK;

  const Convolution convolution(*ctx.Input(0), *ctx.Input(1));
  auto* y = static_cast<Half*>(output.GetData());
  const int64_t sites = output.NumElements() / convolution.out_channels();
  return CpuKernelUtils::ParallelFor(ctx, sites, kSitesPerTask, [&](int64_t begin, int64_t end) {
    convolution.ComputeSites(begin, end, y);
  });
}

REGISTER_CPU_KERNEL(kOpType, SubMConv3dCubeCpuKernel);

}  // namespace aicpu
