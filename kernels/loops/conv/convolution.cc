// An image is unfolded into a matrix with a row for each channel and tap, and a column for each
// position. Only a tile of that exists at a time.
#include "kernels/loops/conv/convolution.h"

#include <algorithm>
#include <functional>
#include <span>
#include <type_traits>

#include "kernels/loops/linalg/matrix_product.h"

namespace aicpu {
namespace {

// With these, a product's operands stay in the second-level cache.
constexpr int64_t kMostUnfoldedRows = 512;
constexpr int64_t kUnfoldedTileSize = 128 * kMostUnfoldedRows;
constexpr int64_t kMostFilterRows = 256;
// Filters are cut into smaller bands while there are fewer tasks than this.
constexpr int64_t kEnoughConvTasks = 6;

// [0, length), cut into nearly equal parts.
struct EvenCuts {
  // REQUIRES: length > 0, and `most` is a multiple of `unit`.
  EvenCuts(int64_t length, int64_t most, int64_t unit = 1)
      : length(length),
        size(std::min(length, CeilDiv(CeilDiv(length, CeilDiv(length, most)), unit) * unit)),
        count(CeilDiv(length, size)) {}

  StepRange operator[](int64_t part) const {
    return {part * size, std::min(length, (part + 1) * size)};
  }

  int64_t length;
  int64_t size;
  int64_t count;
};

// Tiles of whole panels of the product, which are wider where they have few rows.
EvenCuts CutPositions(int64_t positions, int64_t rows) {
  constexpr int64_t kPanel = 32;
  return {positions, std::min<int64_t>(kUnfoldedTileSize / rows, 512) / kPanel * kPanel, kPanel};
}

// Makes the usual strides constants, so that loops over them are vectorized.
template <typename Loop>
void WithKnownStride(int64_t stride, const Loop& loop) {
  if (stride == 1) return loop(std::integral_constant<int64_t, 1>());
  if (stride == 2) return loop(std::integral_constant<int64_t, 2>());
  loop(stride);
}

// Calls `visit(cell, count, place)` for the runs of some rows of an unfolded tile, with offsets
// into those rows and into the image. The channels share the work of finding a tap's runs.
template <typename Visit>
void ForEachUnfoldedRun(const SlidingWindow& window, StepRange rows, StepRange tile,
                        const Visit& visit) {
  const int64_t taps = window.taps();
  const int64_t places = window.places();
  for (int64_t first = rows.begin; first < std::min(rows.end, rows.begin + taps); ++first) {
    const int64_t plane = first / taps * places;
    window.ForEachRun(first % taps, tile, [&](int64_t offset, int64_t count, int64_t place) {
      for (int64_t row = first, at = plane + place; row < rows.end; row += taps, at += places) {
        visit((row - rows.begin) * tile.size() + offset, count, at);
      }
    });
  }
}

template <typename T>
MatrixView<T> UnfoldTile(const SlidingWindow& window, T* image, StepRange rows, StepRange tile,
                         T* memory) {
  if (window.IsPointwise()) {
    return MatrixView<T>::ByRows(image, rows.end, window.places())
        .Rows(rows.begin, rows.size())
        .Columns(tile.begin, tile.size());
  }
  if (window.TouchesPadding()) std::fill_n(memory, rows.size() * tile.size(), T(0));
  WithKnownStride(window.width.stride, [&](auto stride) {
    ForEachUnfoldedRun(window, rows, tile, [&](int64_t cell, int64_t count, int64_t place) {
      const T* __restrict from = image + place;
      T* __restrict to = memory + cell;
      for (int64_t i = 0; i < count; ++i) to[i] = from[i * stride];
    });
  });
  return MatrixView<T>::ByRows(memory, rows.size(), tile.size());
}

// `plane` counts through all the images.
template <typename T>
T BiasOfPlane(const Convolution<T>& conv, int64_t plane) {
  return conv.bias == nullptr ? T(0) : conv.bias[plane % (conv.groups * conv.y_channels)];
}

template <typename T>
bool FillWithBias(const Workers& workers, const Convolution<T>& conv, int64_t plane_size) {
  const int64_t planes = conv.images * conv.groups * conv.y_channels;
  return workers.ForEach(planes, plane_size, 0, [&](int64_t begin, int64_t end, void*) {
    for (int64_t plane = begin; plane < end; ++plane) {
      std::fill_n(conv.y + plane * plane_size, plane_size, BiasOfPlane(conv, plane));
    }
  });
}

// Each plane of y comes from one of x, which leaves nothing for a matrix product to reuse.
template <typename T>
bool ConvolveDepthwise(const Workers& workers, const Convolution<T>& conv) {
  constexpr int64_t kCachedSums = 4096;
  const SlidingWindow& window = conv.window;
  const int64_t taps = window.taps();
  const int64_t places = window.places();
  const int64_t positions = window.positions();
  const EvenCuts tiles(positions, kCachedSums);
  const EvenCuts bands(conv.groups, kCachedSums / tiles.size);
  const auto work = [&](int64_t begin, int64_t end, void*) {
    for (int64_t task = begin; task < end && !workers.ShouldStop(); ++task) {
      const StepRange tile = tiles[task % tiles.count];
      const StepRange band = bands[task / tiles.count % bands.count];
      const int64_t image = task / tiles.count / bands.count;
      const T* const x = conv.x + image * conv.groups * places;
      T* const y = conv.y + image * conv.groups * positions + tile.begin;
      for (int64_t channel = band.begin; channel < band.end; ++channel) {
        std::fill_n(y + channel * positions, tile.size(), BiasOfPlane(conv, channel));
      }
      WithKnownStride(window.width.stride, [&](auto stride) {
        for (int64_t tap = 0; tap < taps; ++tap) {
          window.ForEachRun(tap, tile, [&](int64_t offset, int64_t count, int64_t place) {
            for (int64_t channel = band.begin; channel < band.end; ++channel) {
              const T weight = conv.filter[channel * taps + tap];
              const T* __restrict from = x + channel * places + place;
              T* __restrict sums = y + channel * positions + offset;
              for (int64_t i = 0; i < count; ++i) sums[i] += weight * from[i * stride];
            }
          });
        }
      });
    }
  };
  return workers.ForEach(conv.images * bands.count * tiles.count, bands.size * tiles.size * taps, 0,
                         work);
}

template <typename T>
bool ConvolveByProducts(const Workers& workers, const Convolution<T>& conv) {
  const SlidingWindow& window = conv.window;
  const int64_t depth = conv.x_channels * window.taps();
  const int64_t image_groups = conv.images * conv.groups;
  const EvenCuts slabs(depth, kMostUnfoldedRows);
  const EvenCuts tiles = CutPositions(window.positions(), slabs.size);
  // Each band unfolds its tile anew.
  EvenCuts bands(conv.y_channels, kMostFilterRows);
  while (bands.size > 64 && image_groups * tiles.count * bands.count < kEnoughConvTasks) {
    bands = EvenCuts(conv.y_channels, CeilDiv(bands.size, 2));
  }
  const int64_t unfolded_size = window.IsPointwise() ? 0 : slabs.size * tiles.size;
  const int64_t terms_size = slabs.count > 1 ? bands.size * tiles.size : 0;

  const auto work = [&](int64_t begin, int64_t end, void* scratch) {
    T* const memory = static_cast<T*>(scratch);
    PacedStop stop(workers);
    for (int64_t task = begin; task < end; ++task) {
      const StepRange band = bands[task % bands.count];
      const StepRange tile = tiles[task / bands.count % tiles.count];
      const int64_t image_group = task / bands.count / tiles.count;
      const int64_t first_plane = image_group * conv.y_channels + band.begin;
      const int64_t first_filter = image_group % conv.groups * conv.y_channels + band.begin;
      T* const x = conv.x + image_group * conv.x_channels * window.places();
      const auto filters =
          MatrixView<T>::ByRows(conv.filter + first_filter * depth, band.size(), depth);
      const auto sums = MatrixView<T>::ByRows(conv.y + first_plane * window.positions(),
                                              band.size(), window.positions())
                            .Columns(tile.begin, tile.size());
      const auto terms = MatrixView<T>::ByRows(memory + unfolded_size, sums.rows, sums.columns);
      for (int64_t slab = 0; slab < slabs.count; ++slab) {
        const StepRange rows = slabs[slab];
        if (stop.IsDueAfter(sums.rows * sums.columns * rows.size())) return;
        SetToProduct(filters.Columns(rows.begin, rows.size()),
                     UnfoldTile(window, x, rows, tile, memory), slab == 0 ? sums : terms);
        for (int64_t i = 0; slab > 0 && i < sums.rows; ++i) {
          std::transform(&sums(i, 0), &sums(i, 0) + sums.columns, &terms(i, 0), &sums(i, 0),
                         std::plus());
        }
      }
      for (int64_t i = 0; conv.bias != nullptr && i < sums.rows; ++i) {
        const T bias = conv.bias[first_filter + i];
        for (T& sum : std::span(&sums(i, 0), sums.columns)) sum += bias;
      }
    }
  };
  return workers.ForEach(image_groups * tiles.count * bands.count,
                         CappedCost(tiles.size * (1 + bands.size / 8), depth),
                         (unfolded_size + terms_size) * int64_t{sizeof(T)}, work);
}

}  // namespace

template <typename T>
bool Convolve(const Workers& workers, const Convolution<T>& conv) {
  if (conv.x_channels == 0) return FillWithBias(workers, conv, conv.window.positions());
  // Longer sums have to be blocked, as the products do.
  const bool is_depthwise =
      conv.x_channels == 1 && conv.y_channels == 1 && conv.window.taps() <= kMostUnfoldedRows;
  return is_depthwise ? ConvolveDepthwise(workers, conv) : ConvolveByProducts(workers, conv);
}

// The product gives an unfolded tile of y, which is added to its places. Tiles overlap there, so
// a task has whole planes.
template <typename T>
bool ConvolveTransposed(const Workers& workers, const Convolution<T>& conv) {
  const SlidingWindow& window = conv.window;
  if (!FillWithBias(workers, conv, window.places())) return false;
  if (conv.x_channels == 0 || window.positions() == 0) return true;
  const int64_t taps = window.taps();
  const int64_t image_groups = conv.images * conv.groups;
  EvenCuts bands(conv.y_channels, CeilDiv(kMostFilterRows, taps));
  while (bands.size > 1 && bands.size * taps > 32 &&
         image_groups * bands.count < kEnoughConvTasks) {
    bands = EvenCuts(conv.y_channels, CeilDiv(bands.size, 2));
  }
  const int64_t most_rows = std::min(bands.size * taps, kMostUnfoldedRows);
  const EvenCuts tiles = CutPositions(window.positions(), most_rows);

  const auto work = [&](int64_t begin, int64_t end, void* scratch) {
    PacedStop stop(workers);
    for (int64_t task = begin; task < end; ++task) {
      const StepRange band = bands[task % bands.count];
      const int64_t image_group = task / bands.count;
      const int64_t filter_size = conv.x_channels * conv.y_channels * taps;
      const auto filters =
          MatrixView<T>::ByRows(conv.filter + image_group % conv.groups * filter_size,
                                conv.x_channels, conv.y_channels * taps)
              .Transposed();
      const auto x =
          MatrixView<T>::ByRows(conv.x + image_group * conv.x_channels * window.positions(),
                                conv.x_channels, window.positions());
      T* const y = conv.y + image_group * conv.y_channels * window.places();
      for (int64_t row = band.begin * taps; row < band.end * taps; row += most_rows) {
        const StepRange rows = {row, std::min(row + most_rows, band.end * taps)};
        for (int64_t part = 0; part < tiles.count; ++part) {
          const StepRange tile = tiles[part];
          if (stop.IsDueAfter(CappedCost(rows.size() * tile.size(), conv.x_channels))) return;
          const auto terms =
              MatrixView<T>::ByRows(static_cast<T*>(scratch), rows.size(), tile.size());
          SetToProduct(filters.Rows(row, rows.size()), x.Columns(tile.begin, tile.size()), terms);
          ForEachUnfoldedRun(window, rows, tile, [&](int64_t cell, int64_t count, int64_t place) {
            const int64_t stride = window.width.stride;
            for (int64_t i = 0; i < count; ++i) y[place + i * stride] += terms.data[cell + i];
          });
        }
      }
    }
  };
  return workers.ForEach(image_groups * bands.count,
                         CappedCost(most_rows * (1 + conv.x_channels / 8), window.positions()),
                         most_rows * tiles.size * int64_t{sizeof(T)}, work);
}

template bool Convolve(const Workers&, const Convolution<float>&);
template bool Convolve(const Workers&, const Convolution<double>&);
template bool Convolve(const Workers&, const Convolution<uint32_t>&);
template bool ConvolveTransposed(const Workers&, const Convolution<float>&);
template bool ConvolveTransposed(const Workers&, const Convolution<double>&);

}  // namespace aicpu
