// A task is a block of rows times a few panels. It takes the depth in slabs, so that its part of a
// and two slabs of b, the present one and the next, stay in the second-level cache.
#include "kernels/loops/gemm/packed_product.h"

#include <cmath>

#include "absl/container/inlined_vector.h"
#include "kernels/loops/cache.h"
#include "kernels/loops/range_watch.h"

namespace aicpu {
namespace {

constexpr int64_t kWordBytes = PackedMatrix::kWordBytes;
constexpr int64_t kMostSlabWords = 768;
constexpr int64_t kMostBlockRows = 264;
constexpr int64_t kFewestBlockRows = 24;
constexpr int64_t kMostTableBytes = 256 << 10;

// Some whole segments, or a part of one.
struct Slab {
  StepRange segments;
  StepRange words;
};

// These cuts decide the bits of the sums, so they follow from the shape of b alone.
class Slabs {
 public:
  explicit Slabs(const PackedProduct& product)
      : length_(product.b->depth() / product.a->segments),
        across_(EvenParts::OfAtMost(std::max<int64_t>(kMostSlabWords / length_, 1),
                                    product.a->segments)),
        within_(EvenParts::OfAtMost(kMostSlabWords, length_, kCacheLine / kWordBytes)) {}

  int64_t count() const { return across_.count * within_.count; }
  int64_t most_words() const { return across_.most() * within_.most(); }
  int64_t segment_length() const { return length_; }
  Slab operator[](int64_t i) const {
    return {across_[i / within_.count], within_[i % within_.count]};
  }
  int64_t FirstRowOf(const Slab& slab) const {
    return slab.segments.begin * length_ + slab.words.begin;
  }

 private:
  int64_t length_;
  EvenParts across_;
  EvenParts within_;
};

// Each row has a place in y, one in the addend, a number, and its segments' starts.
int64_t ScratchPerRow(const LeftRows& a) {
  return (3 + a.segments) * int64_t{sizeof(void*)} + a.scratch_bytes_per_row;
}

struct CutProduct {
  int64_t tasks() const { return blocks.count * bands.count; }

  std::span<const PackedProduct> products;  // By one b. Their rows are numbered together.
  Slabs slabs;
  EvenParts blocks;  // Of rows.
  EvenParts bands;   // Of panels.
  int64_t first_task = 0;
};

CutProduct Cut(std::span<const PackedProduct> products, int64_t rows, int64_t threads) {
  const PackedProduct& product = products.front();
  const Slabs slabs(product);
  const int64_t panels = product.b->panels();
  const int64_t most_rows =
      std::min({kMostBlockRows, SecondLevelCacheBytes() / 2 / (slabs.most_words() * kWordBytes),
                kMostTableBytes / ScratchPerRow(*product.a)});
  constexpr int64_t kUnit = StripKernel::kTileRows;
  EvenParts blocks = EvenParts::OfAtMost(std::max(most_rows / kUnit * kUnit, kUnit), rows, kUnit);

  const auto is_balanced = [&](int64_t tasks, int64_t fewest_each) {
    return threads == 1 || (tasks >= fewest_each * threads &&
                            25 * (CeilDiv(tasks, threads) * threads - tasks) <= tasks);
  };
  while (!is_balanced(blocks.count * panels, 1) && rows / (blocks.count + 1) >= kFewestBlockRows) {
    ++blocks.count;
  }
  int64_t band = std::min(panels, 256 / product.b->kernel().panel_columns);
  while (band > 1 && (panels % band != 0 || !is_balanced(blocks.count * panels / band, 3))) --band;
  return {products, slabs, blocks, {panels, panels / band}};
}

class ProductTask {
 public:
  ProductTask(const CutProduct& cut, int64_t index, void* scratch)
      : product_(cut.products.front()),
        b_(*product_.b),
        slabs_(cut.slabs),
        rows_(cut.blocks[index / cut.bands.count]),
        panels_(cut.bands[index % cut.bands.count]),
        result_rows_(static_cast<int64_t*>(scratch)),
        c_(reinterpret_cast<std::byte**>(result_rows_ + rows_.size())),
        addends_(const_cast<const std::byte**>(c_ + rows_.size())),
        starts_(addends_ + rows_.size()) {
    int64_t first = 0;
    for (const PackedProduct& product : cut.products) {
      const StepRange rows = {std::max<int64_t>(rows_.begin - first, 0),
                              std::min(rows_.end - first, product.a->count)};
      if (rows.size() > 0) shares_.push_back({&product, rows, first + rows.begin - rows_.begin});
      first += product.a->count;
    }
  }

  void Run(const Workers& workers) {
    for (const Share& share : shares_) Locate(share);
    const bool may_overflow = b_.factors() == Factors::kFloat;
    if (may_overflow) TakeFloatFlags(FE_OVERFLOW);
    Sum(workers, /*finishes=*/true);
    if (may_overflow && TakeFloatFlags(FE_OVERFLOW)) SumWithCare(workers);
    for (const Share& share : shares_) {
      if (share.product->result->chain != nullptr) RunChainOn(share);
    }
  }

 private:
  // One product's rows among those of the task.
  struct Share {
    const PackedProduct* product;
    StepRange rows;  // As it numbers them.
    int64_t place;   // Of the first, in the task's tables.
  };

  void Locate(const Share& share) {
    const ProductResult& result = *share.product->result;
    share.product->a->Locate(
        share.rows, starts_ + share.place, result_rows_ + share.place,
        reinterpret_cast<std::byte*>(starts_ + product_.a->segments * rows_.size()));
    for (int64_t i = share.place; i < share.place + share.rows.size(); ++i) {
      const int64_t first = result_rows_[i] * result.columns;
      c_[i] = static_cast<std::byte*>(result.data) + first * kWordBytes;
      if (result.addend) addends_[i] = reinterpret_cast<const std::byte*>(result.addend + first);
    }
  }

  int64_t FirstColumnOf(int64_t panel) const {
    return product_.first_column + b_.ColumnsOf(panel).begin;
  }

  Strip StripOf(int64_t panel, bool adds) const {
    return {.rows = rows_.size(),
            .columns = b_.ColumnsOf(panel).size(),
            .a = starts_,
            .a_step = kWordBytes,
            .b_step = b_.RowBytesOf(panel),
            .c = c_,
            .c_offset = FirstColumnOf(panel) * kWordBytes,
            .finish = {adds}};
  }

  Strip FinishingStripOf(int64_t panel, bool adds, const Share& share) const {
    const int64_t column = FirstColumnOf(panel);
    const ProductResult& result = *share.product->result;
    const auto from = [](const auto* vector, int64_t first) {
      return vector ? vector + first : nullptr;
    };
    Strip strip = StripOf(panel, adds);
    strip.rows = share.rows.size();
    strip.c += share.place;
    strip.finish = {adds,
                    from(static_cast<const std::byte*>(result.offsets), strip.c_offset),
                    from(result.row_terms, share.rows.begin),
                    from(result.term_factors, column),
                    from(result.scales, column),
                    from(result.bias, column),
                    result.addend == nullptr ? nullptr : addends_ + share.place,
                    result.rectifies};
    return strip;
  }

  // Several products may each finish in another way, so they do that afterwards.
  void Sum(const Workers& workers, bool finishes) const {
    const int64_t count = slabs_.count();
    for (int64_t i = 0; i < count && (i % 8 != 7 || !workers.ShouldStop()); ++i) {
      const Slab slab = slabs_[i];
      const bool is_last = finishes && i + 1 == count;
      for (int64_t panel = panels_.begin; panel < panels_.end; ++panel) {
        Strip strip = is_last && shares_.size() == 1 ? FinishingStripOf(panel, i > 0, shares_[0])
                                                     : StripOf(panel, i > 0);
        strip.segments = slab.segments.size();
        strip.depth = slab.words.size();
        strip.a += slab.segments.begin * rows_.size();
        strip.a_offset = slab.words.begin * kWordBytes;
        strip.b = b_.RowOf(panel, slabs_.FirstRowOf(slab));
        if (panel + 1 < panels_.end) {
          FetchDuring(strip, panel + 1, slab);
        } else if (i + 1 < count) {
          FetchDuring(strip, panels_.begin, slabs_[i + 1]);
        } else {
          FetchDuring(strip, panels_.end % b_.panels(), slabs_[0]);  // The next task's.
        }
        b_.kernel().multiply(strip);
        if (!is_last || shares_.size() == 1) continue;
        for (const Share& share : shares_) {
          b_.kernel().multiply(FinishingStripOf(panel, /*adds=*/true, share));
        }
      }
    }
  }

  void FetchDuring(Strip& strip, int64_t panel, const Slab& slab) const {
    strip.next = b_.RowOf(panel, slabs_.FirstRowOf(slab));
    strip.next_bytes = slab.segments.size() * slab.words.size() * b_.RowBytesOf(panel);
  }

  // An overflow on the way must not spoil a sum that fits.
  void SumWithCare(const Workers& workers) const {
    Sum(workers, /*finishes=*/false);
    PacedStop stop(workers);
    for (const Share& share : shares_) {
      for (int64_t panel = panels_.begin; panel < panels_.end; ++panel) {
        Strip strip = FinishingStripOf(panel, /*adds=*/true, share);
        const auto* offsets = static_cast<const float*>(std::exchange(strip.finish.offsets, {}));
        for (int64_t at = 0; at < strip.rows * strip.columns; ++at) {
          const int64_t row = share.place + at / strip.columns;
          const int64_t column = at % strip.columns;
          const float offset = offsets ? offsets[column] : -0.0F;
          float& sum = reinterpret_cast<float*>(c_[row] + strip.c_offset)[column];
          sum += offset;
          if (std::isfinite(sum)) continue;
          if (stop.IsDueAfter(b_.depth())) return;
          // An infinity or a NaN among the factors gives the bits that it gives without overflow.
          const double exact = SumInDouble(row, panel, column) + offset;
          if (!std::isnan(exact)) sum = static_cast<float>(exact);
        }
        b_.kernel().multiply(strip);
      }
    }
  }

  double SumInDouble(int64_t row, int64_t panel, int64_t column) const {
    const int64_t length = slabs_.segment_length();
    const int64_t stride = b_.RowBytesOf(panel) / kWordBytes;
    double sum = 0;
    for (int64_t segment = 0; segment < product_.a->segments; ++segment) {
      const auto* const a = reinterpret_cast<const float*>(starts_[segment * rows_.size() + row]);
      const auto* const b = reinterpret_cast<const float*>(b_.RowOf(panel, segment * length));
      for (int64_t k = 0; k < length; ++k) sum += double{a[k]} * b[k * stride + column];
    }
    return sum;
  }

  void RunChainOn(const Share& share) const {
    const ProductResult& result = *share.product->result;
    const int64_t last = share.place + share.rows.size();
    const StepRange columns = {FirstColumnOf(panels_.begin),
                               product_.first_column + b_.ColumnsOf(panels_.end - 1).end};
    for (int64_t begin = share.place, end = begin + 1; begin < last; begin = end++) {
      while (end < last && result_rows_[end] == result_rows_[end - 1] + 1) ++end;
      RunChain(*result.chain, result.chain_operands, static_cast<float*>(result.data),
               {result_rows_[begin], result_rows_[end - 1] + 1}, columns);
    }
  }

  const PackedProduct& product_;
  const PackedMatrix& b_;
  const Slabs& slabs_;
  const StepRange rows_;
  const StepRange panels_;
  int64_t* const result_rows_;
  std::byte** const c_;
  const std::byte** const addends_;
  const std::byte** const starts_;
  absl::InlinedVector<Share, 32> shares_;
};

}  // namespace

void DenseRows::Locate(StepRange rows, const std::byte** starts, int64_t* result_rows,
                       std::byte* /*scratch*/) const {
  for (int64_t i = 0; i < rows.size(); ++i) {
    starts[i] = data_ + (rows.begin + i) * row_bytes_;
    result_rows[i] = rows.begin + i;
  }
}

bool Multiply(const Workers& workers, std::span<const PackedProduct> products) {
  absl::InlinedVector<CutProduct, 1> cuts;
  int64_t tasks = 0;
  int64_t scratch_bytes = 0;
  double multiplications = 0;
  for (size_t begin = 0, end = 0; begin < products.size(); begin = end) {
    const PackedProduct& product = products[begin];
    int64_t rows = 0;
    while (end < products.size() && products[end].b == product.b) rows += products[end++].a->count;
    if (rows == 0) continue;
    const auto share_of_threads =
        CeilDiv(workers.threads() * static_cast<int64_t>(end - begin), std::ssize(products));
    CutProduct& cut =
        cuts.emplace_back(Cut(products.subspan(begin, end - begin), rows, share_of_threads));
    cut.first_task = std::exchange(tasks, tasks + cut.tasks());
    scratch_bytes = std::max(scratch_bytes, cut.blocks.most() * ScratchPerRow(*product.a));
    // Few rows take as long as fetching b does.
    multiplications += static_cast<double>(std::max<int64_t>(rows, 16)) *
                       static_cast<double>(product.b->depth() * product.b->columns());
  }
  if (tasks == 0) return true;
  const auto work = [&](int64_t begin, int64_t end, void* scratch) {
    for (int64_t task = begin; task < end; ++task) {
      const CutProduct& cut = std::ranges::upper_bound(cuts, task, {}, &CutProduct::first_task)[-1];
      ProductTask(cut, task - cut.first_task, scratch).Run(workers);
    }
  };
  return workers.ForEach(tasks, CostOfMultiplications(multiplications) / tasks, scratch_bytes,
                         work);
}

}  // namespace aicpu
