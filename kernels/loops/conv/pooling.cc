#include "kernels/loops/conv/pooling.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace aicpu {
namespace {

template <typename T>
struct LargestInWindow {
  using State = T;
  static constexpr State kEmpty = -std::numeric_limits<T>::infinity();

  static State Of(T value, int64_t /*place*/) { return value; }
  static State Join(State a, State b) { return std::isnan(b) ? b : std::max(a, b); }
};

template <typename T>
struct FirstLargestInWindow {
  struct State {
    T value;
    uint64_t place;
  };
  static constexpr State kEmpty = {-std::numeric_limits<T>::infinity(), UINT64_MAX};

  static State Of(T value, int64_t place) { return {value, static_cast<uint64_t>(place)}; }
  static State Join(State a, State b) {
    if (std::isnan(a.value) != std::isnan(b.value)) return std::isnan(a.value) ? a : b;
    return a.value > b.value || (!(b.value > a.value) && a.place < b.place) ? a : b;
  }
};

struct SumOfWindow {
  using State = double;
  static constexpr State kEmpty = 0;

  static State Of(double value, int64_t /*place*/) { return value; }
  static State Join(State a, State b) { return a + b; }
};

// For each row of y, joins the lines under the window into one, which vectorizes, and then slides
// along that. Taps in the padding cost nothing. Calls `store(index, state, d, h, w)`.
template <typename Rule, typename T, typename Store>
bool PoolWindows(const Workers& workers, const Pooling<T>& pooling, const Store& store) {
  using State = typename Rule::State;
  const WindowAxis depth = pooling.window.depth;
  const WindowAxis height = pooling.window.height;
  const WindowAxis width = pooling.window.width;
  const auto work = [&](int64_t begin, int64_t end, void* scratch) {
    State* __restrict joined = static_cast<State*>(scratch);
    PacedStop stop(workers);
    for (int64_t row = begin; row < end; ++row) {
      const int64_t h = row % height.count;
      const int64_t d = row / height.count % depth.count;
      const T* const plane = pooling.x + row / height.count / depth.count * pooling.window.places();
      const StepRange layers = depth.TapsInside(d);
      const StepRange lines = height.TapsInside(h);
      if (stop.IsDueAfter((1 + layers.size() * lines.size()) * width.size)) return;
      std::fill_n(joined, width.size, Rule::kEmpty);
      for (int64_t layer = layers.begin; layer < layers.end && lines.size() > 0; ++layer) {
        for (int64_t line = lines.begin; line < lines.end && width.size > 0; ++line) {
          const int64_t first =
              (depth.PlaceOf(d, layer) * height.size + height.PlaceOf(h, line)) * width.size;
          for (int64_t i = 0; i < width.size; ++i) {
            joined[i] = Rule::Join(joined[i], Rule::Of(plane[first + i], first + i));
          }
        }
      }
      for (int64_t w = 0; w < width.count; ++w) {
        const StepRange taps = width.TapsInside(w);
        if (stop.IsDueAfter(1 + taps.size())) return;
        State state = Rule::kEmpty;
        for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
          state = Rule::Join(state, joined[width.PlaceOf(w, tap)]);
        }
        store(row * width.count + w, state, d, h, w);
      }
    }
  };
  const int64_t row_cost = CappedCost(depth.kernel * height.kernel, width.size) +
                           4 * CappedCost(width.kernel, width.count);
  return workers.ForEach(pooling.planes * depth.count * height.count, row_cost,
                         width.size * int64_t{sizeof(State)}, work);
}

}  // namespace

template <typename T>
bool PoolLargest(const Workers& workers, const Pooling<T>& pooling, int64_t* places) {
  T* const y = pooling.y;
  if (places == nullptr) {
    return PoolWindows<LargestInWindow<T>>(
        workers, pooling,
        [y](int64_t index, T largest, auto... /*position*/) { y[index] = largest; });
  }
  return PoolWindows<FirstLargestInWindow<T>>(
      workers, pooling, [y, places](int64_t index, auto largest, auto... /*position*/) {
        y[index] = largest.value;
        places[index] = static_cast<int64_t>(largest.place);
      });
}

template <typename T>
bool PoolMean(const Workers& workers, const Pooling<T>& pooling, PoolDivisor divisor) {
  const auto counted = [divisor](const WindowAxis& axis, int64_t position) {
    return static_cast<double>(divisor.counts_padding ? axis.TapsInsidePadding(position)
                                                      : axis.TapsInside(position).size());
  };
  const SlidingWindow& window = pooling.window;
  return PoolWindows<SumOfWindow>(
      workers, pooling, [&](int64_t index, double sum, int64_t d, int64_t h, int64_t w) {
        const double count =
            divisor.fixed != 0
                ? static_cast<double>(divisor.fixed)
                : counted(window.depth, d) * counted(window.height, h) * counted(window.width, w);
        pooling.y[index] = static_cast<T>(sum / count);
      });
}

template bool PoolLargest(const Workers&, const Pooling<float>&, int64_t*);
template bool PoolLargest(const Workers&, const Pooling<double>&, int64_t*);
template bool PoolMean(const Workers&, const Pooling<float>&, PoolDivisor);
template bool PoolMean(const Workers&, const Pooling<double>&, PoolDivisor);

}  // namespace aicpu
