#include "server/model/fusions/product_fusion.h"

#include <deque>

namespace opserve {

// Inputs are given by their places, or are -1.
struct ProductFusion::FittedProduct final : Fitted {
  Dims x_shape;
  Dims y_shape;
  int64_t columns = 0;
  int offsets = -1;
  int zero_point = -1;
  int scales = -1;
  int bias = -1;
  int addend = -1;
  bool rectifies = false;
  std::optional<FittedChain> chain;
};

std::shared_ptr<Fusion> ProductFusion::With(Epilogue epilogue) const {
  auto longer = std::make_shared<ProductFusion>(*this);
  longer->epilogue_ = std::move(epilogue);
  return longer;
}

// Takes the first steps, as far as they are what a tile can do, in its order. Returns how many.
size_t ProductFusion::FitToRegisters(Site& site, FittedProduct& fitted) const {
  using enum aicpu::ChainOp;
  using Term = Formula::Term;
  const std::span steps(epilogue_.formula.steps);
  size_t taken = 0;
  // The next step's other term, if it is `op` and the last to use what there is so far.
  const auto next_is = [&](aicpu::ChainOp op) -> std::optional<Term> {
    const Term latest =
        taken == 0 ? Term() : Term{Term::Kind::kStep, static_cast<int32_t>(taken - 1)};
    const auto uses_it = [&](const Formula::Step& step) {
      return step.a == latest || step.b == latest;
    };
    if (taken == steps.size() || steps[taken].op != op || !uses_it(steps[taken]) ||
        std::ranges::any_of(steps.subspan(taken + 1), uses_it)) {
      return std::nullopt;
    }
    return steps[taken].a == latest ? steps[taken].b : steps[taken].a;
  };
  const auto take = [&](aicpu::ChainOp op, int64_t row_stride) {
    const std::optional<Term> term = next_is(op);
    if (!term || term->kind != Term::Kind::kValue) return -1;
    const Broadcast broadcast(site, term->index, steps[taken].value, fitted.layout);
    const std::optional<aicpu::ChainOperand> operand = broadcast.InRowsOf(fitted.columns);
    const bool is_one_row = broadcast.count == fitted.columns;
    if (!operand || !operand->varies_in_row || operand->run != INT64_MAX ||
        (operand->row_stride != row_stride && !is_one_row)) {
      return -1;
    }
    ++taken;
    return fitted.AddInput(broadcast.input);
  };
  fitted.scales = take(kMul, 0);
  fitted.bias = take(kAdd, 0);
  fitted.addend = take(kAdd, fitted.columns);
  fitted.rectifies = next_is(kRelu).has_value();
  return taken + (fitted.rectifies ? 1 : 0);
}

std::unique_ptr<const Fusion::Fitted> ProductFusion::Fit(Site& site) const {
  const Layout layout = producer_->layout();
  if (!producer_->has_weights() && site.LayoutOf(values_.x) != layout) return nullptr;
  auto fitted = std::make_unique<FittedProduct>();
  fitted->layout = layout;
  fitted->x_shape = site.ShapeOf(values_.x);
  fitted->y_shape = site.ShapeOf(values_.product);
  fitted->columns = layout == Layout::kPlain ? fitted->y_shape.back() : fitted->y_shape[1];
  fitted->multiplications = producer_->CountMultiplications(fitted->x_shape, fitted->y_shape);
  fitted->cost = aicpu::CostOfMultiplications(
      fitted->multiplications + 16 * static_cast<double>(site.CountOf(values_.product)));
  fitted->AddInput({values_.x, layout});
  if (values_.bias) fitted->offsets = fitted->AddInput({*values_.bias});
  if (values_.zero_point) fitted->zero_point = fitted->AddInput({*values_.zero_point});
  if (node_count == 1) return fitted;

  const ir::ValueId result = epilogue_.result;
  if (site.CountOf(result) != site.CountOf(values_.product) ||
      (layout != Layout::kPlain && !KeepsChannels(fitted->y_shape, site.ShapeOf(result))) ||
      !epilogue_.formula.IsUniform(site, result, layout)) {
    return nullptr;
  }
  const size_t taken = FitToRegisters(site, *fitted);
  if (taken == epilogue_.formula.steps.size()) return fitted;
  fitted->chain = FittedChain::Fit(epilogue_.formula, taken, fitted->columns, site, *fitted);
  if (!fitted->chain) return nullptr;
  return fitted;
}

// One call, as a producer takes it.
class ProductFusion::BoundProduct {
 public:
  BoundProduct(const Operands& call, bool converts)
      : operands_(call), fitted_(static_cast<const FittedProduct&>(call.shaped)) {
    if (converts && fitted_.scales < 0) ones_.assign(fitted_.columns, 1);
    if (fitted_.chain) chain_operands_ = fitted_.chain->OperandsOf(call);
  }

  Producer::Call On(StepWorkers& workers) const {
    return {workers,
            fitted_.x_shape,
            fitted_.y_shape,
            In<std::byte>(0),
            In<std::byte>(fitted_.zero_point),
            {.data = operands_.outputs[0].data(),
             .columns = fitted_.columns,
             .offsets = In<float>(fitted_.offsets),
             .scales = ones_.empty() ? In<float>(fitted_.scales) : ones_.data(),
             .bias = In<float>(fitted_.bias),
             .addend = In<float>(fitted_.addend),
             .rectifies = fitted_.rectifies,
             .chain = fitted_.chain ? &fitted_.chain->chain() : nullptr,
             .chain_operands = chain_operands_}};
  }

 private:
  template <typename T>
  const T* In(int input) const {
    return input < 0 ? nullptr : operands_.In<T>(input);
  }

  const Operands& operands_;
  const FittedProduct& fitted_;
  std::vector<float> ones_;
  FittedChain::Pointers chain_operands_;
};

void ProductFusion::Compute(StepWorkers& workers, const Operands& call) const {
  producer_->Produce(BoundProduct(call, epilogue_.converts).On(workers));
}

void ProductFusion::Run(const Engine& engine, std::span<Operands> calls) const {
  if (calls.size() <= 1 || SharedWeights() == 0) return Fusion::Run(engine, calls);
  std::deque<StepWorkers> own_workers;
  std::deque<BoundProduct> bound;
  std::vector<Producer::Call> produced;
  for (const Operands& call : calls) {
    StepWorkers& workers = own_workers.emplace_back(engine, call.cancellation);
    if (call.outputs[0].size() == 0 || workers.ShouldStop()) continue;
    produced.push_back(bound.emplace_back(call, epilogue_.converts).On(workers));
  }
  // A group's step is short, and no one call may stop it.
  const Cancellation never;
  StepWorkers shared(engine, never);
  producer_->ProduceTogether(shared, produced);
  const absl::StatusOr<int64_t> blocks = shared.Outcome();
  if (!blocks.ok()) return Fusion::Run(engine, calls);
  for (size_t i = 0; i < calls.size(); ++i) {
    const absl::StatusOr<int64_t> own = own_workers[i].Outcome();
    calls[i].blocks = own.ok() ? blocks : own;
  }
}

}  // namespace opserve
