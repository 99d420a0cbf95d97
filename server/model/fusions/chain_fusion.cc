#include "server/model/fusions/chain_fusion.h"

#include <numeric>

namespace opserve {
namespace {

struct FittedElementwise final : Fusion::Fitted {
  FittedChain chain;
};

}  // namespace

std::unique_ptr<const Fusion::Fitted> ChainFusion::Fit(Site& site) const {
  // With shorter rows, the operators' own loops do better.
  constexpr int64_t kFewestColumns = 8;
  const ir::ValueId result = formula_.steps.back().value;
  const int64_t count = site.CountOf(result);
  const auto for_each_value = [&](const auto& visit) {
    for (const Formula::Step& step : formula_.steps) {
      for (const Formula::Term& term : {step.a, step.b}) {
        if (term.kind == Formula::Term::Kind::kValue) visit(term.index, step.value);
      }
    }
  };
  Layout layout = Layout::kPlain;
  for_each_value([&](ir::ValueId value, ir::ValueId /*to*/) {
    if (site.LayoutOf(value) != Layout::kPlain && site.ShapeOf(value) == site.ShapeOf(result)) {
      layout = Layout::kChannelsLast;
    }
  });
  if (node_count == 1 && layout == Layout::kPlain) return nullptr;
  if (!formula_.IsUniform(site, result, layout)) return nullptr;

  int64_t columns = count;
  for_each_value([&](ir::ValueId value, ir::ValueId to) {
    columns = std::gcd(columns, Broadcast(site, value, to, layout).LongestRow());
  });
  if (columns < std::min(count, kFewestColumns)) return nullptr;
  auto fitted = std::make_unique<FittedElementwise>();
  fitted->layout = layout;
  std::optional<FittedChain> chain = FittedChain::Fit(formula_, 0, columns, site, *fitted);
  if (!chain) return nullptr;
  fitted->chain = *std::move(chain);
  fitted->cost = std::min(count, int64_t{1} << 40) * aicpu::CostOf(fitted->chain.chain());
  for (int i = 0; i < std::ssize(fitted->inputs); ++i) {
    const Input& input = fitted->inputs[i];
    if (site.CountOf(input.value) == count && input.layout == layout) {
      fitted->may_overwrite.push_back(i);
    }
  }
  return fitted;
}

void ChainFusion::Compute(StepWorkers& workers, const Operands& call) const {
  constexpr int64_t kMostColumns = 4096;
  const FittedChain& fitted = static_cast<const FittedElementwise&>(call.shaped).chain;
  const aicpu::Chain& chain = fitted.chain();
  const FittedChain::Pointers operands = fitted.OperandsOf(call);
  const std::span<float> y = call.outputs[0].As<float>();
  const auto pieces = aicpu::EvenParts::OfAtMost(kMostColumns, chain.columns, 64);
  const auto work = [&](int64_t begin, int64_t end, void* /*scratch*/) {
    if (pieces.count == 1) return RunChain(chain, operands, y.data(), {begin, end}, pieces[0]);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = i / pieces.count;
      RunChain(chain, operands, y.data(), {row, row + 1}, pieces[i % pieces.count]);
    }
  };
  workers.ForEach(std::ssize(y) / chain.columns * pieces.count,
                  pieces[0].size() * aicpu::CostOf(chain) / 2, 0, work);
}

}  // namespace opserve
