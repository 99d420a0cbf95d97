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
    aicpu::ProductResult y;
  };

  virtual ~Producer() = default;

  virtual std::string_view name() const = 0;
  virtual Layout layout() const = 0;  // Of x and the result.
  // False if the node's operator does as well on a plain x.
  virtual bool has_weights() const { return true; }
  virtual double CountMultiplications(const Dims& x_shape, const Dims& y_shape) const = 0;
  virtual void Produce(Call call) const = 0;
};

struct Epilogue {
  // For a product in int32: what is subtracted from its columns, and whether it becomes float.
  std::optional<ir::ValueId> correction = std::nullopt;
  bool converts = false;
  Formula formula = {};
  ir::ValueId result = 0;
};

class ProductFusion final : public Fusion {
 public:
  // `bias` is the node's own.
  ProductFusion(std::shared_ptr<const Producer> producer, ir::ValueId x,
                std::optional<ir::ValueId> bias, ir::ValueId product)
      : producer_(std::move(producer)),
        x_(x),
        bias_(bias),
        product_(product),
        epilogue_{.result = product} {}

  const Producer& producer() const { return *producer_; }
  std::shared_ptr<Fusion> With(Epilogue epilogue) const;

  std::string_view name() const override { return producer_->name(); }
  std::unique_ptr<const Fitted> Fit(Site& site) const override;

 private:
  struct FittedProduct;

  size_t FitToRegisters(Site& site, FittedProduct& fitted) const;
  void Compute(StepWorkers& workers, const Operands& call) const override;

  std::shared_ptr<const Producer> producer_;
  ir::ValueId x_;
  std::optional<ir::ValueId> bias_;
  ir::ValueId product_;
  Epilogue epilogue_;
};

}  // namespace opserve
