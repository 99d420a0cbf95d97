#include "kernels/loops/channels_last/winograd.h"

#include <array>
#include <atomic>
#include <vector>

#include "kernels/loops/cache.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loops/channels_last/winograd.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/channels_last/finish-inl.h"

#ifndef OPSERVE_WINOGRAD_TYPES
#define OPSERVE_WINOGRAD_TYPES
namespace aicpu {

constexpr int64_t kTileSide = 4;
constexpr int64_t kPatchSide = 6;  // The pixels that a tile needs.
constexpr int64_t kPoints = kPatchSide * kPatchSide;
constexpr int64_t kMostTiles = 30;

struct WinogradJob {
  int64_t channels() const { return filter.depth() / kPoints; }

  // Each point's matrix is a line longer than it needs, or all would share the cache's sets.
  static int64_t PitchOf(int64_t tiles, int64_t columns) { return tiles * columns + 16; }

  WindowAxis height;
  WindowAxis width;
  int64_t tiles_down;
  int64_t tiles_across;
  const float* x;
  const PackedMatrix& filter;
  ProductResult result;
};

}  // namespace aicpu
#endif

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

using Floats = hn::Vec<WideTag<float>>;

HWY_INLINE Floats TimesPlus(float factor, Floats a, Floats b) {
  return hn::MulAdd(hn::Set(WideTag<float>(), factor), a, b);
}

// The values of a line's polynomial at 0, 1, -1, 2, -2 and infinity, but for factors.
HWY_INLINE void ToPoints(Floats (&v)[kPatchSide]) {
  const Floats even_one = TimesPlus(-4, v[2], v[4]);
  const Floats odd_one = TimesPlus(-4, v[1], v[3]);
  const Floats even_two = hn::Sub(v[4], v[2]);
  const Floats odd_two = hn::Sub(v[3], v[1]);
  v[0] = TimesPlus(4, v[0], TimesPlus(-5, v[2], v[4]));
  v[5] = TimesPlus(4, v[1], TimesPlus(-5, v[3], v[5]));
  v[1] = hn::Add(even_one, odd_one);
  v[2] = hn::Sub(even_one, odd_one);
  v[3] = TimesPlus(2, odd_two, even_two);
  v[4] = TimesPlus(-2, odd_two, even_two);
}

// Leaves four results in the first places.
HWY_INLINE void FromPoints(Floats (&v)[kPatchSide]) {
  const Floats even_one = hn::Add(v[1], v[2]);
  const Floats odd_one = hn::Sub(v[1], v[2]);
  const Floats even_two = hn::Add(v[3], v[4]);
  const Floats odd_two = hn::Sub(v[3], v[4]);
  v[0] = hn::Add(hn::Add(v[0], even_one), even_two);
  v[1] = TimesPlus(2, odd_two, odd_one);
  v[2] = TimesPlus(4, even_two, even_one);
  v[3] = hn::Add(TimesPlus(8, odd_two, odd_one), v[5]);
}

struct TilePlace {
  TilePlace(const WinogradJob& job, int64_t tile)
      : image(tile / job.tiles_across / job.tiles_down),
        top(tile / job.tiles_across % job.tiles_down * kTileSide),
        left(tile % job.tiles_across * kTileSide) {}

  int64_t image;
  int64_t top;
  int64_t left;
};

using Patch = const float* [kPatchSide][kPatchSide];

// Each result of a tile errs in proportion to the largest pixel of the whole patch.
HWY_INLINE bool IsEven(const Patch& pixels, int64_t channels, int64_t lines, int64_t columns) {
  constexpr float kMostRatio = 100;
  const WideTag<float> d;
  float sizes[kPatchSide][kPatchSide];
  for (int64_t at = 0; at < kPoints; ++at) {
    const float* const pixel = pixels[at / kPatchSide][at % kPatchSide];
    Floats size = hn::Zero(d);
    ForEachVector<float>(channels, [&](int64_t channel, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
      size = hn::Max(size, hn::Abs(LoadUpTo(lanes, d, pixel + channel, hn::Zero(d))));
    });
    sizes[at / kPatchSide][at % kPatchSide] = hn::GetLane(hn::MaxOfLanes(d, size));
  }
  float largest = 0;
  for (float(&line)[kPatchSide] : sizes) {
    for (int64_t j = 0; j < kTileSide; ++j) {
      line[j] = std::max({line[j], line[j + 1], line[j + 2]});
      largest = std::max(largest, line[j]);
    }
  }
  bool is_even = true;
  for (int64_t i = 0; i < lines; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      is_even &= largest / kMostRatio <= std::max({sizes[i][j], sizes[i + 1][j], sizes[i + 2][j]});
    }
  }
  return is_even;
}

// Returns false if it is not even. REQUIRES: `to` has room for whole vectors.
HWY_NOINLINE bool TransformPatch(const WinogradJob& job, TilePlace tile, const float* zeros,
                                 float* to, int64_t pitch) {
  const WideTag<float> d;
  const int64_t channels = job.channels();
  Patch pixels;
  for (int64_t i = 0; i < kPatchSide; ++i) {
    const int64_t line = job.height.PlaceOf(tile.top, i);
    for (int64_t j = 0; j < kPatchSide; ++j) {
      const int64_t column = job.width.PlaceOf(tile.left, j);
      const int64_t place = (tile.image * job.height.size + line) * job.width.size + column;
      pixels[i][j] =
          job.height.Holds(line) && job.width.Holds(column) ? job.x + place * channels : zeros;
    }
  }
  ForEachVector<float>(channels, [&](int64_t channel, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
    Floats half[kPatchSide][kPatchSide];
    Floats line[kPatchSide];
    for (int64_t i = 0; i < kPatchSide; ++i) {
      for (int64_t j = 0; j < kPatchSide; ++j)
        line[j] = LoadUpTo(lanes, d, pixels[i][j] + channel, hn::Zero(d));
      ToPoints(line);
      for (int64_t j = 0; j < kPatchSide; ++j) half[j][i] = line[j];
    }
    for (int64_t j = 0; j < kPatchSide; ++j) {
      ToPoints(half[j]);
      for (int64_t i = 0; i < kPatchSide; ++i)
        hn::StoreU(half[j][i], d, to + (i * kPatchSide + j) * pitch + channel);
    }
  });
  return IsEven(pixels, channels, std::min(kTileSide, job.height.count - tile.top),
                std::min(kTileSide, job.width.count - tile.left));
}

// Returns whether all is finite.
HWY_NOINLINE bool TransformBack(const WinogradJob& job, TilePlace tile, const float* from,
                                int64_t pitch, StepRange channels) {
  const WideTag<float> d;
  const ProductResult result = job.result;
  const int64_t across = job.width.count;
  const int64_t lines = std::min(kTileSide, job.height.count - tile.top);
  const int64_t columns = std::min(kTileSide, across - tile.left);
  const int64_t first = (tile.image * job.height.count + tile.top) * across + tile.left;
  Floats flaws = hn::Zero(d);
  for (int64_t channel = channels.begin; channel < channels.end;
       channel += kLanes<float>, from += kLanes<float>) {
    Floats half[kTileSide][kPatchSide];
    Floats line[kPatchSide];
    for (int64_t j = 0; j < kPatchSide; ++j) {
      for (int64_t i = 0; i < kPatchSide; ++i)
        line[i] = hn::LoadU(d, from + (i * kPatchSide + j) * pitch);
      FromPoints(line);
      for (int64_t i = 0; i < kTileSide; ++i) half[i][j] = line[i];
    }
#pragma GCC unroll 1
    for (int64_t i = 0; i < lines; ++i) {
      FromPoints(half[i]);
#pragma GCC unroll 1
      for (int64_t j = 0; j < columns; ++j) {
        flaws = hn::MulAdd(half[i][j], hn::Zero(d), flaws);
        FinishAndStore(half[i][j], result, first + i * across + j, channel, channels.end - channel);
      }
    }
  }
  return hn::AllTrue(d, hn::Eq(flaws, hn::Zero(d)));
}

void RunChainOnTiles(const WinogradJob& job, StepRange tiles, StepRange channels) {
  const ProductResult& result = job.result;
  for (int64_t tile = tiles.begin, count = 0; tile < tiles.end; tile += count) {
    count = std::min(tiles.end - tile, job.tiles_across - tile % job.tiles_across);
    const TilePlace place(job, tile);
    const int64_t columns = std::min(count * kTileSide, job.width.count - place.left);
    for (int64_t line = place.top; line < std::min(place.top + kTileSide, job.height.count);
         ++line) {
      const int64_t first = (place.image * job.height.count + line) * job.width.count + place.left;
      RunChain(*result.chain, result.chain_operands, static_cast<float*>(result.data),
               {first, first + columns}, channels);
    }
  }
}

}  // namespace

bool ConvolveTiles(const WinogradJob& job, StepRange tiles, StepRange panels, float* scratch) {
  constexpr int64_t kSize = sizeof(float);
  const PackedMatrix& filter = job.filter;
  const int64_t channels = job.channels();
  const int64_t depth = filter.kernel().Padded(channels);
  const int64_t width = filter.kernel().panel_columns;
  const int64_t x_pitch = WinogradJob::PitchOf(tiles.size(), depth);
  const int64_t y_pitch = WinogradJob::PitchOf(tiles.size(), width);
  float* const x_points = scratch + depth;
  float* const y_points = x_points + kPoints * x_pitch;
  std::fill_n(scratch, depth, 0);
  const std::byte* a[kMostTiles];
  std::byte* c[kMostTiles];
  for (int64_t i = 0; i < tiles.size(); ++i) {
    if (!TransformPatch(job, {job, tiles.begin + i}, scratch, x_points + i * depth, x_pitch)) {
      return false;
    }
    a[i] = reinterpret_cast<std::byte*>(x_points + i * depth);
    c[i] = reinterpret_cast<std::byte*>(y_points + i * width);
  }

  bool is_finite = true;
  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    const int64_t row_bytes = filter.RowBytesOf(panel);
    for (int64_t point = 0; point < kPoints; ++point) {
      filter.kernel().multiply({.rows = tiles.size(),
                                .columns = row_bytes / kSize,
                                .depth = channels,
                                .a = a,
                                .a_offset = point * x_pitch * kSize,
                                .a_step = kSize,
                                .b = filter.RowOf(panel, point * channels),
                                .b_step = row_bytes,
                                .c = c,
                                .c_offset = point * y_pitch * kSize,
                                .next = filter.RowOf(panel, (point + 1) * channels),
                                .next_bytes = channels * row_bytes});
    }
    for (int64_t i = 0; i < tiles.size(); ++i) {
      is_finite &= TransformBack(job, {job, tiles.begin + i}, y_points + i * width, y_pitch,
                                 filter.ColumnsOf(panel));
    }
    if (job.result.chain != nullptr) RunChainOnTiles(job, tiles, filter.ColumnsOf(panel));
  }
  return is_finite;
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {
namespace {

// What ToPoints leaves out is made up for here.
std::array<float, kPatchSide> WeightsAtPoints(float a, float b, float c) {
  return {
      a / 4, -(a + b + c) / 6, -(a - b + c) / 6, a / 24 + b / 12 + c / 6, a / 24 - b / 12 + c / 6,
      c};
}

}  // namespace

HWY_EXPORT(ConvolveTiles);

std::optional<PackedMatrix> PackWinograd(const float* filter, int64_t y_channels,
                                         int64_t x_channels, opserve::Allocator& memory,
                                         const Workers& workers) {
  // With fewer the transforms dominate. With more, images are small, and fetching four times the
  // weights does.
  constexpr int64_t kFewestChannels = 32;
  constexpr int64_t kMostPairs = int64_t{256} * 256;
  const int64_t pairs = y_channels * x_channels;
  if (std::min(y_channels, x_channels) < kFewestChannels || pairs > kMostPairs ||
      x_channels > 512) {
    return std::nullopt;
  }
  const int64_t pitch = WinogradJob::PitchOf(1, pairs);
  const absl::StatusOr<opserve::Buffer> buffer = memory.Allocate(kPoints * pitch * sizeof(float));
  if (!buffer.ok()) return std::nullopt;
  float* const points = buffer->As<float>().data();
  const auto transform = [&](int64_t begin, int64_t end, void* /*scratch*/) {
    for (int64_t pair = begin; pair < end; ++pair) {
      const float* const w = filter + 9 * pair;
      const std::array lines = {WeightsAtPoints(w[0], w[1], w[2]),
                                WeightsAtPoints(w[3], w[4], w[5]),
                                WeightsAtPoints(w[6], w[7], w[8])};
      for (int64_t j = 0; j < kPatchSide; ++j) {
        const std::array column = WeightsAtPoints(lines[0][j], lines[1][j], lines[2][j]);
        for (int64_t i = 0; i < kPatchSide; ++i)
          points[(i * kPatchSide + j) * pitch + pair] = column[i];
      }
    }
  };
  if (!workers.ForEach(pairs, 4 * kPoints, 0, transform)) return std::nullopt;
  std::array<MatrixView<const float>, kPoints> parts;
  for (int64_t point = 0; point < kPoints; ++point) {
    parts[point] = MatrixView<const float>::ByRows(points + point * pitch, y_channels, x_channels)
                       .Transposed();
  }
  return PackedMatrix::Pack<float>(parts, Factors::kFloat, memory, workers);
}

bool ConvolveByWinograd(const Workers& workers, const SlidingWindow& window, int64_t images,
                        const float* x, const PackedMatrix& filter, const ProductResult& result) {
  constexpr int64_t kFewestPositions = 100;
  const WinogradJob job = {window.height,
                           window.width,
                           CeilDiv(window.height.count, kTileSide),
                           CeilDiv(window.width.count, kTileSide),
                           x,
                           filter,
                           result};
  // Whole tiles are computed, however little of them counts.
  const int64_t tiles_of_image = job.tiles_down * job.tiles_across;
  if (window.positions() < std::max(kFewestPositions, tiles_of_image * kTileSide * kTileSide / 2)) {
    return false;
  }

  const int64_t threads = workers.threads();
  EvenParts blocks =
      EvenParts::OfAtMost(kMostTiles, images * tiles_of_image, StripKernel::kTileRows);
  if (blocks.count > threads) blocks.count = CeilDiv(blocks.count, threads) * threads;
  // Each band transforms its patches anew.
  const EvenParts bands = {filter.panels(),
                           std::min(filter.panels(), CeilDiv(threads, blocks.count))};
  const int64_t depth = filter.kernel().Padded(job.channels());
  const int64_t floats =
      depth + kPoints * (WinogradJob::PitchOf(blocks.most(), depth) +
                         WinogradJob::PitchOf(blocks.most(), filter.kernel().panel_columns));
  std::atomic<bool> is_sound = true;
  const auto work = [&](int64_t begin, int64_t end, void* scratch) {
    for (int64_t task = begin; task < end && is_sound; ++task) {
      if (!HWY_DYNAMIC_DISPATCH(ConvolveTiles)(job, blocks[task / bands.count],
                                               bands[task % bands.count],
                                               static_cast<float*>(scratch))) {
        is_sound = false;
      }
    }
  };
  return workers.ForEach(blocks.count * bands.count, kBlockCost, floats * int64_t{sizeof(float)},
                         work) &&
         is_sound;
}

}  // namespace aicpu
#endif
