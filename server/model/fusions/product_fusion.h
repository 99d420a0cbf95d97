// A product or a convolution, and what follows it element by element.
#pragma once

#include <memory>
#include <optional>

#include "kernels/loops/gemm/packed_product.h"
#include "server/model/fusions/formula.h"

namespace opserve {

// Makes a matrix from x, with weights of its own. Its columns are the result's last axis, or the
// channels.
class Producer {
 public:
  struct Call {
    StepWorkers& workers;
    const Dims& x_shape;
    const Dims& y_shape;
    const std::byte* x;
    const std::byte* zero_point;  // Of a quantized x; else null.
    aicpu::ProductResult y;
  };

  virtual ~Producer() = default;

  virtual std::string_view name() const = 0;
  virtual Layout layout() const = 0;  // Of x and the result.
  // False if the node's operator does as well on a plain x.
  virtual bool has_weights() const { return true; }
  // Null unless its weights are one matrix of floats, unrounded.
  virtual const aicpu::PackedMatrix* float_matrix() const { return nullptr; }
  virtual double CountMultiplications(const Dims& x_shape, const Dims& y_shape) const = 0;
  virtual void Produce(Call call) const = 0;

  // As for a StepKernel. One that has such weights can serve several calls on `workers`; if those
  // stop, it leaves all calls undone.
  virtual double SharedWeights() const { return 0; }
  virtual void ProduceTogether(StepWorkers& /*workers*/, std::span<const Call> /*calls*/) const {}
};

struct Epilogue {
  bool converts = false;  // From int32 to float, first of all.
  Formula formula = {};
  ir::ValueId result = 0;
};

class ProductFusion final : public Fusion {
 public:
  struct Values {
    ir::ValueId x;
    ir::ValueId product;
    std::optional<ir::ValueId> bias = std::nullopt;  // The node's own.
    std::optional<ir::ValueId> zero_point = std::nullopt;
  };

  ProductFusion(std::shared_ptr<const Producer> producer, const Values& values)
      : producer_(std::move(producer)), values_(values), epilogue_{.result = values.product} {}

  const Producer& producer() const { return *producer_; }
  std::shared_ptr<Fusion> With(Epilogue epilogue) const;

  std::string_view name() const override { return producer_->name(); }
  std::unique_ptr<const Fitted> Fit(Site& site) const override;
  double SharedWeights() const override { return producer_->SharedWeights(); }
  void Run(const Engine& engine, std::span<Operands> calls) const override;

 private:
  struct FittedProduct;
  class BoundProduct;

  size_t FitToRegisters(Site& site, FittedProduct& fitted) const;
  void Compute(StepWorkers& workers, const Operands& call) const override;

  std::shared_ptr<const Producer> producer_;
  Values values_;
  Epilogue epilogue_;
};

}  // namespace opserve
