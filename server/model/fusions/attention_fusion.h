#pragma once

#include <vector>

#include "kernels/loops/attention/attention.h"
#include "server/model/fusions/fusion.h"

namespace opserve {

// A node that only says where elements are.
struct Rearrangement {
  enum class Kind { kReshape, kTranspose, kBroadcast, kPart, kSlice };

  Kind kind = Kind::kReshape;
  ir::ValueId from = 0;
  ir::ValueId to = 0;
  Dims order = {};                       // Of a transposition.
  int64_t axis = 0;                      // Of a part or a slice; it may be negative.
  std::vector<ir::ValueId> before = {};  // The parts that come before a part.
  int64_t begin = 0;                     // Of a slice, as Python takes it.
};

// Two products with a softmax between them, and what brings their heads and takes them away.
class AttentionFusion final : public Fusion {
 public:
  struct Factor {
    ir::ValueId source() const { return way.empty() ? value : way.back().from; }

    ir::ValueId value = 0;
    bool is_transposed = false;
    std::vector<Rearrangement> way = {};  // Backwards from the value.
  };

  struct Mask {
    aicpu::ScoreMask::Kind kind;
    float fill;
    ir::ValueId value;
    ir::ValueId masked;
  };

  struct Parts {
    Factor q, k, v;
    float scale = 1;
    std::vector<ir::ValueId> scores;  // From the first product's to the second's factor.
    std::vector<Mask> masks;
    bool zeroes_nan = false;
    ir::ValueId product = 0;  // The second.
    std::vector<Rearrangement> way_out;
  };

  explicit AttentionFusion(Parts parts) : parts_(std::move(parts)) {}

  std::string_view name() const override { return "Attention"; }
  std::unique_ptr<const Fitted> Fit(Site& site) const override;

 private:
  void Compute(StepWorkers& workers, const Operands& call) const override;

  Parts parts_;
};

}  // namespace opserve
