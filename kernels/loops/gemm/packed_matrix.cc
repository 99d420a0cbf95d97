#include "kernels/loops/gemm/packed_matrix.h"

#include <bit>
#include <cstdlib>

namespace aicpu {
namespace {

// To nearest even.
uint16_t Bfloat16Bits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
  return (is_nan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// `to` has rows of `width` words.
template <typename Part, typename T, typename Convert>
void PackIntoWords(const MatrixView<const T> from, std::byte* to, int64_t width, Convert convert) {
  constexpr int64_t kParts = PackedMatrix::kWordBytes / sizeof(Part);
  auto* const parts = reinterpret_cast<Part*>(to);
  std::fill_n(parts, CeilDiv(from.rows, kParts) * kParts * width, 0);
  for (int64_t k = 0; k < from.rows; ++k) {
    Part* const row = parts + k / kParts * kParts * width + k % kParts;
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number.
    for (int64_t j = 0; j < from.columns; ++j) row[j * kParts] = convert(from(k, j));
  }
}

void PackPart(const MatrixView<const float>& from, Factors factors, std::byte* to, int64_t width) {
  if (factors != Factors::kFloat) return PackIntoWords<uint16_t>(from, to, width, Bfloat16Bits);
  // Few enough to stay in the first-level cache while they are written by columns.
  constexpr int64_t kRows = 64;
  for (int64_t k = 0; k < from.rows; k += kRows) {
    CopyToPanel(from.Rows(k, std::min(kRows, from.rows - k)),
                reinterpret_cast<float*>(to) + k * width, width);
  }
}

void PackPart(const MatrixView<const int8_t>& from, Factors factors, std::byte* to, int64_t width) {
  if (factors == Factors::kInt16Pair)
    return PackIntoWords<int16_t>(from, to, width, std::identity());
  PackIntoWords<int8_t>(from, to, width, std::identity());
}

template <typename Part, typename T, typename Convert>
void ConvertIntoWords(const MatrixView<const T> from, std::byte* words, Convert convert) {
  constexpr int64_t kParts = PackedMatrix::kWordBytes / sizeof(Part);
  const int64_t padded = CeilDiv(from.columns, kParts) * kParts;
  for (int64_t i = 0; i < from.rows; ++i) {
    const T* __restrict row = &from(i, 0);
    Part* __restrict to = reinterpret_cast<Part*>(words) + i * padded;
    for (int64_t k = 0; k < from.columns; ++k) to[k] = convert(row[k]);
    std::fill(to + from.columns, to + padded, 0);
  }
}

}  // namespace

template <typename T>
std::optional<PackedMatrix> PackedMatrix::Pack(std::span<const MatrixView<const T>> parts,
                                               Factors factors, opserve::Allocator& memory,
                                               const Workers& workers) {
  constexpr int64_t kFreeBytes = 256 << 10;
  PackedMatrix packed;
  packed.factors_ = factors;
  packed.kernel_ = FindStripKernel(factors);
  packed.columns_ = parts[0].columns;
  const int64_t part_depth = CountWords(factors, parts[0].rows);
  packed.depth_ = std::ssize(parts) * part_depth;
  const int64_t column_bytes = packed.depth_ * kWordBytes;
  const int64_t bytes = packed.kernel_->Padded(packed.columns_) * column_bytes;
  if (bytes > 2 * packed.columns_ * column_bytes + kFreeBytes) return std::nullopt;
  absl::StatusOr<opserve::Buffer> data = memory.Allocate(bytes);
  if (!data.ok()) return std::nullopt;
  packed.data_ = *std::move(data);

  const auto pack = [&](int64_t begin, int64_t end, void* /*scratch*/) {
    for (int64_t panel = begin; panel < end; ++panel) {
      const StepRange columns = packed.ColumnsOf(panel);
      for (int64_t part = 0; part < std::ssize(parts); ++part) {
        PackPart(parts[part].Columns(columns.begin, columns.size()), factors,
                 packed.RowOf(panel, part * part_depth), packed.RowBytesOf(panel) / kWordBytes);
      }
    }
  };
  if (!workers.ForEach(packed.panels(), bytes / packed.panels(), 0, pack)) return std::nullopt;
  return packed;
}

template std::optional<PackedMatrix> PackedMatrix::Pack(std::span<const MatrixView<const float>>,
                                                        Factors, opserve::Allocator&,
                                                        const Workers&);
template std::optional<PackedMatrix> PackedMatrix::Pack(std::span<const MatrixView<const int8_t>>,
                                                        Factors, opserve::Allocator&,
                                                        const Workers&);

Factors ChooseFactors(const MatrixView<const int8_t>& b) {
  if (FindStripKernel(Factors::kBytes) != nullptr) return Factors::kBytes;
  if (FindStripKernel(Factors::kSmallBytes) == nullptr) return Factors::kInt16Pair;
  for (int64_t k = 0; k + 1 < b.rows; k += 2) {
    int most = 0;
    for (int64_t j = 0; j < b.columns; ++j) {
      most = std::max(most, std::abs(b(k, j)) + std::abs(b(k + 1, j)));
    }
    if (most > 128) return Factors::kInt16Pair;
  }
  return Factors::kSmallBytes;
}

int64_t CountWords(Factors factors, int64_t count) {
  if (factors == Factors::kBytes || factors == Factors::kSmallBytes) return CeilDiv(count, 4);
  const bool holds_two = factors == Factors::kBfloat16Pair || factors == Factors::kInt16Pair;
  return holds_two ? CeilDiv(count, 2) : count;
}

void ConvertRows(const MatrixView<const float>& a, std::byte* words) {
  ConvertIntoWords<uint16_t>(a, words, [](float value) { return Bfloat16Bits(value); });
}

void ConvertRows(const MatrixView<const uint8_t>& a, uint8_t flip, Factors factors,
                 std::byte* words) {
  const auto convert = [flip](uint8_t value) -> uint8_t { return value ^ flip; };
  if (factors == Factors::kInt16Pair) return ConvertIntoWords<uint16_t>(a, words, convert);
  ConvertIntoWords<uint8_t>(a, words, convert);
}

void SumRows(const MatrixView<const uint8_t>& a, uint8_t flip, uint32_t* sums) {
  for (int64_t i = 0; i < a.rows; ++i) {
    const uint8_t* const row = &a(i, 0);
    uint32_t sum = 0;
    for (int64_t k = 0; k < a.columns; ++k) sum += static_cast<uint8_t>(row[k] ^ flip);
    sums[i] = sum;
  }
}

}  // namespace aicpu
