// Lengths with small prime factors take Stockham's passes, one for each factor. Any other is turned
// into a convolution of a power of two, after Bluestein. The inverse conjugates before and after.
#include <algorithm>
#include <atomic>
#include <bit>
#include <complex>
#include <memory>
#include <numbers>
#include <utility>
#include <vector>

#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/linalg/matrix_product.h"
#include "kernels/loops/operands.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

using Phasor = std::complex<double>;

constexpr int64_t kLargestRadix = 13;

// Empty if a prime factor is larger than that.
std::vector<int64_t> SmallFactorsOf(int64_t length) {
  std::vector<int64_t> factors;
  for (int64_t radix = 2; radix <= kLargestRadix; ++radix) {
    for (; length % radix == 0; length /= radix) factors.push_back(radix);
  }
  return length == 1 ? factors : std::vector<int64_t>();
}

// e^(-2 pi i k / n), exact at each quarter turn.
Phasor RootOfUnity(int64_t k, int64_t n) {
  constexpr Phasor kQuarterTurns[] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}};
  const double rest = static_cast<double>(4 * k % n) / static_cast<double>(n);
  return PlainProduct(kQuarterTurns[4 * k / n], std::polar(1.0, -std::numbers::pi / 2 * rest));
}

// Whatever returns false or null was cancelled, or ran out of memory.
class FourierTransform {
 public:
  FourierTransform(const CpuKernelContext& ctx, int64_t length)
      : ctx_(ctx), length_(length), size_(length), factors_(SmallFactorsOf(length)) {
    if (length == 1 || !factors_.empty()) return;
    size_ = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
    factors_ = SmallFactorsOf(size_);
  }

  // Of each of the two buffers that Apply takes.
  int64_t size() const { return size_; }

  bool MakeTables() {
    constexpr int64_t kCostOfARoot = 128;
    const bool convolves = size_ != length_;
    tables_ = opserve::AllocateScratch(ctx_, (convolves ? 4 : 1) * size_ * sizeof(Phasor));
    if (tables_ == nullptr) return false;
    roots_ = static_cast<Phasor*>(tables_.get());
    const auto fill_roots = [&](int64_t begin, int64_t end) {
      for (int64_t k = begin; k < end; ++k) roots_[k] = RootOfUnity(k, size_);
    };
    if (ForEachBlock(ctx_, size_, kCostOfARoot, fill_roots) != KERNEL_STATUS_OK) return false;
    if (!convolves) return true;

    chirp_ = roots_ + size_;
    Phasor* const filter = chirp_ + size_;
    std::fill_n(filter, size_, Phasor());
    for (int64_t k = 0, square = 0; k < length_; ++k) {
      if (k % kBlockCost == 0 && CpuKernelUtils::IsCancelled(ctx_)) return false;
      chirp_[k] = RootOfUnity(square, 2 * length_);
      filter[k] = filter[(size_ - k) % size_] = std::conj(chirp_[k]) / static_cast<double>(size_);
      square = (square + 2 * k + 1) % (2 * length_);
    }
    filter_spectrum_ = RunPasses(filter, filter + size_);
    return filter_spectrum_ != nullptr;
  }

  // The result is in one of the two buffers.
  const Phasor* Apply(Phasor* signal, Phasor* spare) const {
    if (chirp_ == nullptr) return RunPasses(signal, spare);
    for (int64_t k = 0; k < length_; ++k) signal[k] = PlainProduct(signal[k], chirp_[k]);
    std::fill(signal + length_, signal + size_, Phasor());
    const Phasor* const spectrum = RunPasses(signal, spare);
    if (spectrum == nullptr) return nullptr;
    for (int64_t k = 0; k < size_; ++k) {
      signal[k] = std::conj(PlainProduct(spectrum[k], filter_spectrum_[k]));
    }
    const Phasor* const convolved = RunPasses(signal, spare);
    if (convolved == nullptr) return nullptr;
    for (int64_t k = 0; k < length_; ++k) {
      signal[k] = PlainProduct(std::conj(convolved[k]), chirp_[k]);
    }
    return signal;
  }

 private:
  const Phasor* RunPasses(Phasor* from, Phasor* to) const {
    int64_t stride = 1;
    for (const int64_t radix : factors_) {
      if (size_ > kBlockCost && CpuKernelUtils::IsCancelled(ctx_)) return nullptr;
      radix == 2 ? RunPassOfTwo(stride, from, to) : RunPass(radix, stride, from, to);
      std::swap(from, to);
      stride *= radix;
    }
    return from;
  }

  // Splits each of `stride` interleaved transforms into `radix` shorter ones.
  void RunPass(int64_t radix, int64_t stride, const Phasor* from, Phasor* to) const {
    const int64_t part = size_ / radix;
    for (int64_t k = 0; k < radix; ++k) {
      Phasor weights[kLargestRadix];
      for (int64_t r = 0; r < radix; ++r) weights[r] = roots_[r * k % radix * part];
      for (int64_t first = 0; first < part; first += stride) {
        const Phasor twiddle = roots_[first * k];
        for (int64_t i = 0; i < stride; ++i) {
          const Phasor* const terms = from + first + i;
          Phasor sum = terms[0];
          for (int64_t r = 1; r < radix; ++r) sum += PlainProduct(terms[r * part], weights[r]);
          to[first * radix + k * stride + i] = PlainProduct(sum, twiddle);
        }
      }
    }
  }

  void RunPassOfTwo(int64_t stride, const Phasor* from, Phasor* to) const {
    const int64_t half = size_ / 2;
    for (int64_t first = 0; first < half; first += stride) {
      const Phasor twiddle = roots_[first];
      for (int64_t i = first; i < first + stride; ++i) {
        to[first + i] = from[i] + from[half + i];
        to[first + stride + i] = PlainProduct(from[i] - from[half + i], twiddle);
      }
    }
  }

  const CpuKernelContext& ctx_;
  const int64_t length_;
  int64_t size_;
  std::vector<int64_t> factors_;  // Of size_.
  std::shared_ptr<void> tables_;
  Phasor* roots_ = nullptr;
  Phasor* chirp_ = nullptr;  // Null unless it convolves.
  const Phasor* filter_spectrum_ = nullptr;
};

// A tensor as [outer, size, inner, parts], with a signal for each outer and inner index.
struct SignalLayout {
  SignalLayout(const Tensor* signals, int64_t stated_axis) : tensor(signals) {
    const std::vector<int64_t> dims = DimsOf(tensor);
    const size_t axis = AxisIndex(stated_axis, dims.size());
    size = dims[axis];
    inner = CountOf(dims, axis + 1, dims.size() - 1);
    parts = dims.back();
    count = CountOf(dims, 0, axis) * inner;
  }

  int64_t OffsetOf(int64_t signal) const {
    return (signal / inner * size * inner + signal % inner) * parts;
  }

  // Cut or padded to `length`. The imaginary parts are multiplied by `sign`.
  template <typename T>
  void Read(int64_t signal, int64_t length, double sign, Phasor* values) const {
    const int64_t given = std::min(size, length);
    for (int64_t k = 0, at = OffsetOf(signal); k < given; ++k, at += inner * parts) {
      const T* const number = DataOf<T>(tensor) + at;
      values[k] = {number[0], parts == 2 ? sign * number[1] : 0};
    }
    std::fill(values + given, values + length, Phasor());
  }

  template <typename T>
  void Write(int64_t signal, const Phasor* values, double sign, double divisor) const {
    for (int64_t k = 0, at = OffsetOf(signal); k < size; ++k, at += inner * parts) {
      T* const number = DataOf<T>(tensor) + at;
      number[0] = static_cast<T>(values[k].real() / divisor);
      if (parts == 2) number[1] = static_cast<T>(sign * values[k].imag() / divisor);
    }
  }

  const Tensor* tensor;
  int64_t size;
  int64_t inner;
  int64_t parts;
  int64_t count;
};

// The spectrum of a real signal, from its first half.
void MirrorSpectrum(int64_t length, Phasor* values) {
  values[0].imag(0);
  if (length % 2 == 0) values[length / 2].imag(0);
  for (int64_t k = 1; k < length - k; ++k) values[length - k] = std::conj(values[k]);
}

uint32_t ComputeDft(const CpuKernelContext& ctx) {
  if (ctx.Output(0)->NumElements() == 0) return KERNEL_STATUS_OK;
  const SignalLayout x(ctx.Input(0), ctx.GetAttr("axis")->GetInt());
  const SignalLayout y(ctx.Output(0), ctx.GetAttr("axis")->GetInt());
  const bool is_inverse = ctx.GetAttr("inverse")->GetBool();
  const int64_t implied_length = is_inverse ? y.size : x.size;
  const int64_t length = ctx.GetInputsSize() > 1 ? IntegerAt(ctx.Input(1), 0) : implied_length;
  const double sign = is_inverse ? -1 : 1;
  const double divisor = is_inverse ? static_cast<double>(length) : 1;
  const bool is_float = x.tensor->GetDataType() == DT_FLOAT;
  const auto read = is_float ? &SignalLayout::Read<float> : &SignalLayout::Read<double>;
  const auto write = is_float ? &SignalLayout::Write<float> : &SignalLayout::Write<double>;

  FourierTransform transform(ctx, length);
  if (!transform.MakeTables()) return KERNEL_STATUS_INNER_ERROR;
  const auto transform_signals = [&](int64_t begin, int64_t end) {
    const auto scratch = opserve::AllocateScratch(ctx, 2 * transform.size() * sizeof(Phasor));
    if (scratch == nullptr) return false;
    auto* const values = static_cast<Phasor*>(scratch.get());
    for (int64_t signal = begin; signal < end; ++signal) {
      (x.*read)(signal, length, sign, values);
      if (y.parts == 1) MirrorSpectrum(length, values);
      const Phasor* const result = transform.Apply(values, values + transform.size());
      if (result == nullptr) return false;
      (y.*write)(signal, result, sign, divisor);
    }
    return true;
  };
  constexpr int64_t kCostOfAValue = 64;
  std::atomic<bool> has_failed = false;
  const uint32_t status =
      ForEachBlock(ctx, y.count, kCostOfAValue * transform.size(), [&](int64_t begin, int64_t end) {
        if (!transform_signals(begin, end)) has_failed = true;
      });
  return has_failed ? uint32_t{KERNEL_STATUS_INNER_ERROR} : status;
}

REGISTER_CPU_KERNEL("DFT", KernelOf<ComputeDft>);

}  // namespace
}  // namespace aicpu
