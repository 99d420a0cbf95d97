#include <numeric>
#include <vector>

#include "absl/container/fixed_array.h"
#include "server/model/fusions/producers.h"

namespace opserve {
namespace {

using aicpu::Factors;
using aicpu::MatrixView;
using aicpu::PackedMatrix;

class MatMulProducer : public Producer {
 public:
  MatMulProducer(PackedMatrix weights, int64_t depth)
      : weights_(std::move(weights)), depth_(depth) {}

  std::string_view name() const override { return "PackedMatMul"; }
  Layout layout() const override { return Layout::kPlain; }
  const PackedMatrix* float_matrix() const override {
    return weights_.factors() == Factors::kFloat ? &weights_ : nullptr;
  }
  double CountMultiplications(const Dims& /*x_shape*/, const Dims& y_shape) const override {
    return static_cast<double>(ElementCount(y_shape).value_or(0)) * static_cast<double>(depth_);
  }

  double SharedWeights() const override { return static_cast<double>(depth_ * weights_.columns()); }

  void Produce(Call call) const override { ProduceTogether(call.workers, {&call, 1}); }

  void ProduceTogether(StepWorkers& workers, std::span<const Call> calls) const override {
    absl::FixedArray<Prepared, 1> prepared(calls.size());
    absl::InlinedVector<aicpu::PackedProduct, 1> products;
    for (size_t i = 0; i < calls.size(); ++i) {
      const Call& call = calls[i];
      Prepared& each = prepared[i];
      each.y = call.y;
      if (!Prepare(call, each)) continue;
      each.rows.emplace(each.words ? each.words.data() : call.x, RowsOf<std::byte>(call).rows,
                        weights_.depth() * PackedMatrix::kWordBytes);
      products.push_back({&*each.rows, &weights_, &each.y});
    }
    Multiply(workers, products);
  }

 protected:
  struct Prepared {
    aicpu::ProductResult y;
    Buffer words;  // Null if x is in words already.
    std::optional<aicpu::DenseRows> rows;
    std::vector<uint32_t> offsets;
    Buffer row_sums;
  };

  // Returns false if the call has failed.
  virtual bool Prepare(const Call& call, Prepared& prepared) const {
    if (weights_.factors() == Factors::kFloat) return true;
    prepared.words = RowsAsBfloat16(call.workers, RowsOf<float>(call));
    return static_cast<bool>(prepared.words);
  }

  const PackedMatrix& weights() const { return weights_; }

  template <typename T>
  MatrixView<const T> RowsOf(const Call& call) const {
    return MatrixView<const T>::ByRows(reinterpret_cast<const T*>(call.x),
                                       ElementCount(call.x_shape).value_or(0) / depth_, depth_);
  }

 private:
  PackedMatrix weights_;
  int64_t depth_;
};

// Weights less their zero points, as signed bytes plus a center for each column.
struct CenteredWeights {
  MatrixView<const int8_t> bytes() const {
    return MatrixView<const int8_t>::ByRows(memory.As<int8_t>().data(), rows, std::ssize(centers));
  }

  Buffer memory;
  int64_t rows;
  std::vector<int32_t> centers = {};
  std::vector<uint32_t> column_sums = {};
};

// With u = x as unsigned bytes, and z its zero point likewise, the sum of (u - z)(byte + center) is
// that of u byte, plus center times that of u, less z times the column's.
class QuantizedProducer final : public MatMulProducer {
 public:
  QuantizedProducer(PackedMatrix packed, CenteredWeights centered, DType x_dtype)
      : MatMulProducer(std::move(packed), centered.rows),
        flip_(x_dtype == DType::kInt8 ? 128 : 0),
        has_centers_(std::ranges::any_of(centered.centers, std::identity())),
        centers_(std::move(centered.centers)),
        column_sums_(std::move(centered.column_sums)) {}

  std::string_view name() const override { return "PackedMatMulInt8"; }

 private:
  bool Prepare(const Call& call, Prepared& prepared) const override {
    const MatrixView<const uint8_t> x = RowsOf<uint8_t>(call);
    const uint32_t zero_point =
        (call.zero_point ? std::to_integer<uint8_t>(*call.zero_point) : 0) ^ flip_;
    const auto* const bias = static_cast<const uint32_t*>(call.y.offsets);
    prepared.offsets.resize(column_sums_.size());
    for (size_t j = 0; j < column_sums_.size(); ++j) {
      prepared.offsets[j] = (bias ? bias[j] : 0) - zero_point * column_sums_[j];
    }
    prepared.y.offsets = prepared.offsets.data();

    if (has_centers_) {
      const Buffer& sums = prepared.row_sums = call.workers.Allocate(x.rows * sizeof(uint32_t));
      if (!sums) return false;
      call.workers.ForEach(x.rows, x.columns / 2, 0, [&](int64_t begin, int64_t end, void*) {
        SumRows(x.Rows(begin, end - begin), flip_, &sums.As<uint32_t>()[begin]);
      });
      prepared.y.row_terms = sums.As<int32_t>().data();
      prepared.y.term_factors = centers_.data();
    }

    if (flip_ == 0 && weights().depth() * PackedMatrix::kWordBytes == x.columns) return true;
    const Factors factors = weights().factors();
    prepared.words = RowsAsWords(call.workers, x, factors, [&](auto rows, std::byte* to) {
      ConvertRows(rows, flip_, factors, to);
    });
    return static_cast<bool>(prepared.words);
  }

  uint8_t flip_;
  bool has_centers_;
  std::vector<int32_t> centers_;
  std::vector<uint32_t> column_sums_;
};

template <typename T>
MatrixView<const T> MatrixOf(const Tensor& weights, bool is_transposed) {
  const auto stored =
      MatrixView<const T>::ByRows(weights.data.As<T>().data(), weights.shape[0], weights.shape[1]);
  return is_transposed ? stored.Transposed() : stored;
}

// A center costs time in each call. So a column has none unless it then fits a byte, or 7 bits.
template <typename T>
CenteredWeights Center(const QuantizedWeights& weights, Buffer memory) {
  const MatrixView<const T> matrix = MatrixOf<T>(weights.matrix, weights.is_transposed);
  std::vector<int32_t> lowest(matrix.columns, INT32_MAX);
  std::vector<int32_t> highest(matrix.columns, INT32_MIN);
  for (int64_t k = 0; k < matrix.rows; ++k) {
    for (int64_t j = 0; j < matrix.columns; ++j) {
      lowest[j] = std::min<int32_t>(lowest[j], matrix(k, j));
      highest[j] = std::max<int32_t>(highest[j], matrix(k, j));
    }
  }
  CenteredWeights centered = {std::move(memory), matrix.rows};
  std::vector<int32_t> origins(matrix.columns);
  for (int64_t j = 0; j < matrix.columns; ++j) {
    const std::vector<int32_t>& zero_points = weights.zero_points;
    const int32_t zero_point = zero_points.empty() ? 0 : zero_points[j % zero_points.size()];
    const int32_t most =
        highest[j] - lowest[j] <= 128 && !FindStripKernel(Factors::kBytes) ? 64 : 127;
    const bool fits =
        highest[j] - zero_point <= most && zero_point - lowest[j] <= (most + 1) / 2 * 2;
    origins[j] = fits ? zero_point : lowest[j] + (highest[j] - lowest[j] + 1) / 2;
    centered.centers.push_back(origins[j] - zero_point);
    centered.column_sums.push_back(static_cast<uint32_t>(matrix.rows * centered.centers[j]));
  }
  int8_t* bytes = centered.memory.As<int8_t>().data();
  for (int64_t k = 0; k < matrix.rows; ++k, bytes += matrix.columns) {
    for (int64_t j = 0; j < matrix.columns; ++j) {
      bytes[j] = static_cast<int8_t>(matrix(k, j) - origins[j]);
      centered.column_sums[j] += matrix(k, j) - origins[j];
    }
  }
  return centered;
}

}  // namespace

bool IsInEffect(Precision precision) {
  return precision == Precision::kFloat32 || FindStripKernel(Factors::kBfloat16Pair) != nullptr;
}

std::shared_ptr<const Producer> PackMatMul(const Tensor& weights, bool is_transposed,
                                           const Packing& packing) {
  const auto matrix = MatrixOf<float>(weights, is_transposed);
  auto packed = PackedMatrix::Pack<float>({&matrix, 1}, packing.FloatFactors(), packing.memory,
                                          packing.workers);
  return packed ? std::make_shared<MatMulProducer>(*std::move(packed), matrix.rows) : nullptr;
}

std::shared_ptr<const Producer> PackQuantizedMatMul(const QuantizedWeights& weights, DType x_dtype,
                                                    const Packing& packing) {
  const Dims& shape = weights.matrix.shape;
  absl::StatusOr<Buffer> memory = packing.memory.Allocate(shape[0] * shape[1]);
  if (!memory.ok()) return nullptr;
  const DType dtype = weights.matrix.dtype;
  const auto center = dtype == DType::kInt8    ? Center<int8_t>
                      : dtype == DType::kUint8 ? Center<uint8_t>
                                               : Center<int32_t>;
  CenteredWeights centered = center(weights, *std::move(memory));
  const MatrixView<const int8_t> bytes = centered.bytes();
  auto packed = PackedMatrix::Pack<int8_t>({&bytes, 1}, ChooseFactors(bytes), packing.memory,
                                           packing.workers);
  if (!packed) return nullptr;
  return std::make_shared<QuantizedProducer>(*std::move(packed), std::move(centered), x_dtype);
}

}  // namespace opserve
