#include "server/model/fusions/formula.h"

namespace opserve {
namespace {

using TermKind = Formula::Term::Kind;

// Layouts are of whole tensors, so a value of a lower rank has none in common with the result.
Layout LayoutToAskOf(DimsView shape, DimsView result, Layout layout) {
  return shape.size() == result.size() ? layout : Layout::kPlain;
}

}  // namespace

bool Formula::IsUniform(Fusion::Site& site, ir::ValueId result, Layout layout) const {
  const int64_t count = site.CountOf(result);
  return count > 0 && std::ranges::all_of(steps, [&](const Step& step) {
           return site.CountOf(step.value) == count &&
                  (layout == Layout::kPlain ||
                   KeepsChannels(site.ShapeOf(step.value), site.ShapeOf(result)));
         });
}

Broadcast::Broadcast(Fusion::Site& site, ir::ValueId value, ir::ValueId to, Layout layout)
    : input{value, LayoutToAskOf(site.ShapeOf(value), site.ShapeOf(to), layout)},
      count(site.CountOf(to)),
      view(View(site.ShapeOf(value), input.layout)
               .BroadcastTo(site.ShapeOf(to))
               .Transposed(OrderOf(layout, site.ShapeOf(to).size()))) {}

int64_t Broadcast::LongestRow() const {
  const std::optional<View> flat = view.Reshaped(Dims{count});
  return flat && count > 1 ? flat->axis(0).back().size : 1;
}

std::optional<aicpu::ChainOperand> Broadcast::InRowsOf(int64_t columns) const {
  const std::optional<View> matrix = view.Reshaped(Dims{count / columns, columns});
  const int64_t stride = matrix ? matrix->StrideOf(1).value_or(-1) : -1;
  if (!matrix || (stride != 0 && stride != 1)) return std::nullopt;
  aicpu::ChainOperand operand = {.rows = matrix->OffsetsAlong(0),
                                 .varies_in_row = stride == 1 || columns == 1};
  const View::Axis& rows = matrix->axis(0);
  if (!rows.empty()) operand.row_stride = rows.back().stride;
  if (rows.size() > 1) operand.run = rows.back().size;
  return operand;
}

std::optional<FittedChain> FittedChain::Fit(const Formula& formula, size_t first, int64_t columns,
                                            Fusion::Site& site, Fusion::Fitted& fitted) {
  FittedChain result;
  aicpu::Chain& chain = result.chain_;
  chain.columns = columns;
  const auto place_of = [&](Formula::Term term, ir::ValueId to) -> std::optional<uint8_t> {
    if (term.kind == TermKind::kStep && std::cmp_greater_equal(term.index, first)) {
      return aicpu::Chain::kMostOperands + term.index - first;
    }
    std::optional<aicpu::ChainOperand> operand = aicpu::ChainOperand{.varies_in_row = false};
    if (term.kind == TermKind::kValue) {
      const Broadcast broadcast(site, term.index, to, fitted.layout);
      operand = broadcast.InRowsOf(columns);
      term.index = fitted.AddInput(broadcast.input);
    } else if (term.kind != TermKind::kNumber) {
      term = {TermKind::kSeed};
      const auto known = std::ranges::find(result.operands_, term);
      if (known != result.operands_.end()) return known - result.operands_.begin();
      operand = {.row_stride = columns};
      operand->rows.AddOuter(site.CountOf(to) / columns, columns);
    }
    if (!operand || chain.operands.size() == aicpu::Chain::kMostOperands) return std::nullopt;
    chain.operands.push_back(*std::move(operand));
    result.operands_.push_back(term);
    return chain.operands.size() - 1;
  };
  for (const Formula::Step& step : std::span(formula.steps).subspan(first)) {
    const bool is_unary = step.b == step.a && step.a.kind != TermKind::kNumber;
    const std::optional<uint8_t> a = place_of(step.a, step.value);
    const std::optional<uint8_t> b = is_unary ? a : place_of(step.b, step.value);
    if (!a || !b) return std::nullopt;
    chain.steps.push_back({step.op, *a, *b});
  }
  return result;
}

FittedChain::Pointers FittedChain::OperandsOf(const StepKernel::Operands& call) const {
  Pointers pointers;
  for (const Formula::Term& term : operands_) {
    pointers.push_back(term.kind == TermKind::kValue    ? call.In<float>(term.index)
                       : term.kind == TermKind::kNumber ? &term.number
                                                        : call.outputs[0].As<float>().data());
  }
  return pointers;
}

}  // namespace opserve
