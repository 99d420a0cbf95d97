#include "server/model/fusions/attention_fusion.h"

#include <ranges>

#include "kernels/loops/gemm/packed_product.h"
#include "server/model/fusions/view.h"

namespace opserve {
namespace {

struct FittedAttention final : Fusion::Fitted {
  aicpu::Attention attention;
};

std::optional<View> Rearrange(const View& view, const Rearrangement& step, Fusion::Site& site) {
  using enum Rearrangement::Kind;
  const Dims& from = site.ShapeOf(step.from);
  const Dims& to = site.ShapeOf(step.to);
  if (site.CountOf(step.to) == 0) return std::nullopt;
  if (step.kind == kReshape) return view.Reshaped(to);
  if (step.kind == kTranspose) return view.Transposed(step.order);
  if (step.kind == kBroadcast) return view.BroadcastTo(to);
  const size_t axis = step.axis < 0 ? step.axis + from.size() : step.axis;
  // Unpack drops the axis.
  const auto size_of = [&](const Dims& part) {
    return part.size() == from.size() ? part[axis] : 1;
  };
  int64_t begin = step.begin < 0 ? std::max<int64_t>(step.begin + from[axis], 0) : step.begin;
  for (const ir::ValueId part : step.before) begin += size_of(site.ShapeOf(part));
  const std::optional<View> sliced = view.Sliced(axis, begin, size_of(to));
  return sliced && to.size() < from.size() ? sliced->Reshaped(to) : sliced;
}

// The matrices of `view`, broadcast to `batch`'s dims before the last two.
std::optional<aicpu::HeadLayout> HeadsOf(const std::optional<View>& view, Dims batch, int64_t rows,
                                         int64_t columns) {
  if (!view) return std::nullopt;
  batch.rbegin()[1] = rows;
  batch.back() = columns;
  const int64_t heads = ElementCount(DimsView(batch).first(batch.size() - 2)).value_or(0);
  const std::optional<View> stack = view->BroadcastTo(batch).Reshaped(Dims{heads, rows, columns});
  if (!stack) return std::nullopt;
  const std::optional<int64_t> row_stride = stack->StrideOf(1);
  const std::optional<int64_t> column_stride = stack->StrideOf(2);
  if (!row_stride || !column_stride) return std::nullopt;
  return aicpu::HeadLayout{stack->OffsetsAlong(0), stack->offset(), *row_stride, *column_stride};
}

std::optional<aicpu::HeadLayout> HeadsOfFactor(const AttentionFusion::Factor& factor,
                                               const Dims& batch, Fusion::Site& site) {
  if (site.CountOf(factor.source()) == 0) return std::nullopt;
  std::optional<View> view = View(site.ShapeOf(factor.source()));
  for (const Rearrangement& step : std::views::reverse(factor.way)) {
    if (view) view = Rearrange(*view, step, site);
  }
  const Dims& shape = site.ShapeOf(factor.value);
  std::optional<aicpu::HeadLayout> heads = HeadsOf(view, batch, shape.rbegin()[1], shape.back());
  if (heads && factor.is_transposed) std::swap(heads->row_stride, heads->column_stride);
  return heads;
}

// Where the product has to be written, for its way out to leave it dense.
std::optional<View> ViewOfProduct(const AttentionFusion::Parts& parts, Fusion::Site& site) {
  std::optional<View> view =
      View(site.ShapeOf(parts.way_out.empty() ? parts.product : parts.way_out.back().to));
  for (const Rearrangement& step : std::views::reverse(parts.way_out)) {
    if (!view) break;
    Dims back(step.order.size());
    for (int64_t axis = 0; axis < std::ssize(back); ++axis) back[step.order[axis]] = axis;
    view = step.kind == Rearrangement::Kind::kTranspose ? view->Transposed(back)
                                                        : view->Reshaped(site.ShapeOf(step.from));
  }
  return view;
}

}  // namespace

std::unique_ptr<const Fusion::Fitted> AttentionFusion::Fit(Site& site) const {
  const Dims& scores = site.ShapeOf(parts_.scores.front());
  const Dims& product = site.ShapeOf(parts_.product);
  const int64_t count = site.CountOf(parts_.scores.front());
  if (count == 0 || site.CountOf(parts_.product) == 0) return nullptr;
  auto fitted = std::make_unique<FittedAttention>();
  aicpu::Attention& attention = fitted->attention;
  attention = {.heads = count / scores.back() / scores.rbegin()[1],
               .queries = scores.rbegin()[1],
               .keys = scores.back(),
               .depth = site.ShapeOf(parts_.q.value).rbegin()[parts_.q.is_transposed ? 1 : 0],
               .value_depth = product.back(),
               .scale = parts_.scale,
               .zeroes_nan = parts_.zeroes_nan};
  const auto keeps_scores = [&](ir::ValueId value) {
    const Dims& shape = site.ShapeOf(value);
    return site.CountOf(value) == count && shape.size() >= 2 && shape.back() == attention.keys &&
           shape.rbegin()[1] == attention.queries;
  };
  if (!std::ranges::all_of(parts_.scores, keeps_scores) ||
      site.CountOf(parts_.product) / attention.value_depth != count / attention.keys) {
    return nullptr;
  }

  const auto q = HeadsOfFactor(parts_.q, scores, site);
  const auto k = HeadsOfFactor(parts_.k, scores, site);
  const auto v = HeadsOfFactor(parts_.v, product, site);
  const auto y = HeadsOf(ViewOfProduct(parts_, site), product, attention.queries, product.back());
  if (!q || !k || !v || !y || y->column_stride > 1) return nullptr;
  std::tie(attention.q, attention.k, attention.v, attention.y) = std::tie(*q, *k, *v, *y);
  fitted->inputs = {{parts_.q.source()}, {parts_.k.source()}, {parts_.v.source()}};
  for (const Mask& mask : parts_.masks) {
    const auto heads = HeadsOf(View(site.ShapeOf(mask.value)), site.ShapeOf(mask.masked),
                               attention.queries, attention.keys);
    if (!heads) return nullptr;
    attention.masks.push_back({mask.kind, mask.fill, *heads});
    fitted->AddInput({mask.value});
  }
  fitted->multiplications =
      static_cast<double>(count) * static_cast<double>(attention.depth + attention.value_depth);
  fitted->cost =
      aicpu::CostOfMultiplications(fitted->multiplications + 32 * static_cast<double>(count));
  return fitted;
}

void AttentionFusion::Compute(StepWorkers& workers, const Operands& call) const {
  absl::InlinedVector<const void*, 2> masks;
  for (const Buffer& mask : call.inputs.subspan(3)) masks.push_back(mask.data());
  Attend(workers, static_cast<const FittedAttention&>(call.shaped).attention,
         {call.In<float>(0), call.In<float>(1), call.In<float>(2), masks,
          call.outputs[0].As<float>().data()});
}

}  // namespace opserve
