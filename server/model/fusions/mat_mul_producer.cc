#include <vector>

#include "server/model/fusions/producers.h"

namespace opserve {
namespace {

using aicpu::Factors;
using aicpu::MatrixView;
using aicpu::PackedMatrix;

// Calls `convert(rows, words)` on parts of x.
template <typename T, typename Convert>
Buffer ConvertedRows(StepWorkers& workers, const MatrixView<const T>& x, Factors factors,
                     const Convert& convert) {
  const int64_t row_bytes = CountWords(factors, x.columns) * PackedMatrix::kWordBytes;
  Buffer words = workers.Allocate(x.rows * row_bytes);
  const auto work = [&](int64_t begin, int64_t end, void* /*scratch*/) {
    convert(x.Rows(begin, end - begin), words.data() + begin * row_bytes);
  };
  if (!words || !workers.ForEach(x.rows, x.columns, 0, work)) return {};
  return words;
}

class MatMulProducer : public Producer {
 public:
  MatMulProducer(PackedMatrix weights, int64_t depth)
      : weights_(std::move(weights)), depth_(depth) {}

  std::string_view name() const override { return "PackedMatMul"; }
  Layout layout() const override { return Layout::kPlain; }
  double CountMultiplications(const Dims& /*x_shape*/, const Dims& y_shape) const override {
    return static_cast<double>(ElementCount(y_shape).value_or(0)) * static_cast<double>(depth_);
  }

  void Produce(Call call) const override {
    if (factors() == Factors::kFloat) return MultiplyWords(call, call.x);
    const Buffer words = RowsAsBfloat16(call.workers, RowsOf<float>(call));
    if (words) MultiplyWords(call, words.data());
  }

 protected:
  Factors factors() const { return weights_.factors(); }

  template <typename T>
  MatrixView<const T> RowsOf(const Call& call) const {
    return MatrixView<const T>::ByRows(reinterpret_cast<const T*>(call.x),
                                       ElementCount(call.x_shape).value_or(0) / depth_, depth_);
  }

  void MultiplyWords(const Call& call, const std::byte* words) const {
    const aicpu::DenseRows rows(words, RowsOf<std::byte>(call).rows,
                                weights_.depth() * PackedMatrix::kWordBytes);
    const aicpu::PackedProduct product = {&rows, &weights_, &call.y};
    Multiply(call.workers, {&product, 1});
  }

 private:
  PackedMatrix weights_;
  int64_t depth_;
};

// The instructions take x unsigned, so it is 128 too large, and the sums are corrected for that.
class ByteMatMulProducer final : public MatMulProducer {
 public:
  ByteMatMulProducer(PackedMatrix packed, const MatrixView<const int8_t> weights, bool is_offset)
      : MatMulProducer(std::move(packed), weights.rows),
        flip_(is_offset ? 0 : 128),
        corrections_(weights.columns) {
    for (int64_t k = 0; k < weights.rows; ++k) {
      for (int64_t j = 0; j < weights.columns; ++j) corrections_[j] -= 128 * weights(k, j);
    }
  }

  std::string_view name() const override { return "PackedMatMulInt8"; }

  void Produce(Call call) const override {
    std::vector<uint32_t> offsets = corrections_;
    if (const auto* const given = static_cast<const uint32_t*>(call.y.offsets)) {
      std::transform(offsets.begin(), offsets.end(), given, offsets.begin(), std::plus());
    }
    call.y.offsets = offsets.data();
    const MatrixView<const uint8_t> x = RowsOf<uint8_t>(call);
    if (flip_ == 0 && CountWords(factors(), x.columns) * PackedMatrix::kWordBytes == x.columns) {
      return MultiplyWords(call, call.x);
    }
    const Buffer words = ConvertedRows(call.workers, x, factors(), [&](auto rows, std::byte* to) {
      ConvertRows(rows, flip_, factors(), to);
    });
    if (words) MultiplyWords(call, words.data());
  }

 private:
  uint8_t flip_;
  std::vector<uint32_t> corrections_;
};

template <typename T>
MatrixView<const T> MatrixOf(const Tensor& weights, bool is_transposed) {
  const auto stored =
      MatrixView<const T>::ByRows(weights.data.As<T>().data(), weights.shape[0], weights.shape[1]);
  return is_transposed ? stored.Transposed() : stored;
}

}  // namespace

bool IsInEffect(Precision precision) {
  return precision == Precision::kFloat32 || FindStripKernel(Factors::kBfloat16Pair) != nullptr;
}

Buffer RowsAsBfloat16(StepWorkers& workers, const MatrixView<const float>& x) {
  return ConvertedRows(workers, x, Factors::kBfloat16Pair,
                       [](auto rows, std::byte* to) { ConvertRows(rows, to); });
}

std::shared_ptr<const Producer> PackMatMul(const Tensor& weights, bool is_transposed,
                                           bool is_offset, const Packing& packing) {
  if (weights.shape.size() != 2 || weights.data.size() == 0) return nullptr;
  if (weights.dtype == DType::kFloat) {
    const auto matrix = MatrixOf<float>(weights, is_transposed);
    auto packed = PackedMatrix::Pack<float>({&matrix, 1}, packing.FloatFactors(), packing.memory,
                                            packing.workers);
    return packed ? std::make_shared<MatMulProducer>(*std::move(packed), matrix.rows) : nullptr;
  }
  if (weights.dtype != DType::kInt8) return nullptr;
  const auto matrix = MatrixOf<int8_t>(weights, is_transposed);
  auto packed = PackedMatrix::Pack<int8_t>({&matrix, 1}, ChooseFactors(matrix), packing.memory,
                                           packing.workers);
  return packed ? std::make_shared<ByteMatMulProducer>(*std::move(packed), matrix, is_offset)
                : nullptr;
}

}  // namespace opserve
