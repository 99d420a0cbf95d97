#include "sdk/check/case_maker.h"

#include <algorithm>
#include <random>

#include "core/element.h"
#include "core/status.h"
#include "proto_registry/port_assignment.h"
#include "sdk/check/random_tensor.h"

namespace opserve::cli {
namespace {

constexpr uint32_t kDynamicCount = 2;

enum class Values { kPositive, kMixed };

// What the inputs that look like axes, indices or shapes hold.
enum class Indices { kAsOthers, kZero, kListOfZero, kDimsReversed, kAxesReversed };

struct Plan {
  std::string name;
  Dims first;                // The first input's shape,
  std::optional<Dims> rest;  // and the others', if that differs.
  Values values = Values::kPositive;
  bool has_optionals = true;
  Indices indices = Indices::kAsOthers;
};

bool LooksLikeIndices(const Prototype& prototype, const Port& port) {
  return port.dtypes != prototype.inputs.front().dtypes &&
         std::ranges::all_of(port.dtypes.ToVector(), IsInteger);
}

std::vector<Plan> MakePlans(const Prototype& prototype) {
  const auto same = std::nullopt;
  // Equal dims satisfy most rules about matching axes. Multiples of 64 elements end exactly at a
  // guard page. Kernels tend to turn to threads above 64K elements.
  std::vector<Plan> plans = {
      {"odd", {7}, same},
      {"scalar", {}, same},
      {"one", {1}, same},
      {"empty", {0}, same},
      {"empty-rows", {3, 0}, same},
      {"matrix", {3, 5}, same},
      {"square", {5, 5}, same},
      {"rank3", {3, 3, 3}, same},
      {"rank4", {3, 3, 3, 3}, same},
      {"rank5", {3, 3, 3, 3, 3}, same},
      {"even", {64}, same},
      {"even-square", {8, 8}, same},
      {"even-rank4", {4, 4, 4, 4}, same},
      {"signs", {67}, same, Values::kMixed},
      {"signs-square", {7, 7}, same, Values::kMixed},
      {"signs-rank5", {3, 3, 3, 3, 3}, same, Values::kMixed},
      {"large", {66'001}, same},
      {"large-matrix", {9'429, 7}, same},
  };
  const auto has = [&](PortKind kind) {
    return std::ranges::count(prototype.inputs, kind, &Port::kind) > 0;
  };
  if (prototype.inputs.size() > 1 || has(PortKind::kDynamic)) {
    plans.push_back({"broadcast-row", {3, 64}, Dims{64}});
    plans.push_back({"broadcast-both", {3, 1, 64}, Dims{5, 1}});
    plans.push_back({"broadcast-first", {}, Dims{3, 64}});
    plans.push_back({"broadcast-rest", {3, 64}, Dims{}});
    plans.push_back({"rank4-scalars", {3, 3, 3, 3}, Dims{}});
    plans.push_back({"rank4-vectors", {3, 3, 3, 3}, Dims{3}});
  }
  const auto vary = [&](const char* suffix, size_t count, auto change) {
    for (size_t i = 0; i < count; ++i) {
      Plan plan = plans[i];
      plan.name += suffix;
      change(plan);
      plans.push_back(std::move(plan));
    }
  };
  if (std::ranges::any_of(prototype.inputs,
                          [&](const Port& port) { return LooksLikeIndices(prototype, port); })) {
    const size_t count = plans.size();
    vary("+index", count, [](Plan& plan) { plan.indices = Indices::kZero; });
    vary("+indices", count, [](Plan& plan) { plan.indices = Indices::kListOfZero; });
    vary("+dims", count, [](Plan& plan) { plan.indices = Indices::kDimsReversed; });
    vary("+axes", count, [](Plan& plan) { plan.indices = Indices::kAxesReversed; });
  }
  if (has(PortKind::kOptional)) {
    vary("+bare", plans.size(), [](Plan& plan) { plan.has_optionals = false; });
  }
  return plans;
}

// Small, so that sums stay in range; positive ones lie in the domain of nearly every function.
Element Draw(DType dtype, Values values, std::mt19937_64& random) {
  const DTypeKind kind = KindOf(dtype);
  const auto pick = [&](int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random() % (most - least + 1));
  };
  if (kind == DTypeKind::kBool) return pick(0, 1);
  const bool is_mixed = values == Values::kMixed;
  if (kind == DTypeKind::kUnsigned) return pick(is_mixed ? 0 : 1, 2);
  if (kind == DTypeKind::kSigned) return pick(is_mixed ? -2 : 1, 2);
  const auto real = [&] {
    const double size = static_cast<double>(pick(100, 900)) / 1000;
    return is_mixed ? 3 * size * static_cast<double>(pick(-1, 1)) : size;
  };
  if (kind == DTypeKind::kFloat) return real();
  return std::complex<double>{real(), real()};
}

Tensor MakeTensor(std::string name, DType dtype, const Dims& shape, Values values,
                  std::mt19937_64 random) {
  Tensor tensor = {std::move(name), dtype, shape};
  FillTensor(tensor, [&](size_t /*position*/) {
    return Draw(dtype, values, random);
  }).IgnoreError();  // Each one fits.
  return tensor;
}

Tensor MakeIndices(std::string name, DType dtype, const Plan& plan) {
  const auto rank = std::ssize(plan.first);
  Tensor tensor = {std::move(name), dtype, {rank}};
  if (plan.indices == Indices::kZero) tensor.shape = {};
  if (plan.indices == Indices::kListOfZero) tensor.shape = {1};
  const int64_t most = SizeOf(dtype) < sizeof(int32_t) ? INT8_MAX : INT32_MAX;
  FillTensor(tensor, [&](size_t position) -> Element {
    const int64_t axis = rank - 1 - static_cast<int64_t>(position);
    if (plan.indices == Indices::kDimsReversed) return std::min(plan.first[axis], most);
    return plan.indices == Indices::kAxesReversed ? axis : 0;
  }).IgnoreError();
  return tensor;
}

DType DTypeFor(const Port& port, DType wanted, DType fallback) {
  for (const DType dtype : {wanted, fallback, DType::kFloat, DType::kInt32, DType::kInt64}) {
    if (port.dtypes.Contains(dtype)) return dtype;
  }
  const std::vector<DType> allowed = port.dtypes.ToVector();
  return allowed.empty() ? wanted : allowed.front();
}

Attr PlausibleAttr(AttrType type, DType dtype, const std::mt19937_64& random) {
  const Tensor tensor = MakeTensor("", dtype, {1}, Values::kPositive, random);
  const std::vector<Attr> one_of_each = {int64_t{1},
                                         0.5F,
                                         false,
                                         std::string(),
                                         dtype,
                                         tensor,
                                         std::vector<int64_t>{1},
                                         std::vector{0.5F},
                                         std::vector{false},
                                         std::vector<std::string>(1),
                                         std::vector{dtype},
                                         std::vector{tensor},
                                         std::vector<std::vector<int64_t>>{{1}}};
  return *std::ranges::find(one_of_each, type, TypeOf);
}

OpCall MakeCall(const Prototype& prototype, DType dtype, DType fallback, const Plan& plan,
                uint64_t seed) {
  OpCall call{prototype.op_type};
  bool has_dynamic_input = false;
  for (const Port& port : prototype.inputs) {
    if (port.kind == PortKind::kOptional && !plan.has_optionals) continue;
    const bool is_dynamic = port.kind == PortKind::kDynamic;
    has_dynamic_input |= is_dynamic;
    const bool is_index = plan.indices != Indices::kAsOthers && LooksLikeIndices(prototype, port);
    const DType own_dtype = DTypeFor(port, dtype, fallback);
    for (uint32_t i = 0; i < (is_dynamic ? kDynamicCount : 1); ++i) {
      const Dims shape = call.inputs.empty() ? plan.first : plan.rest.value_or(plan.first);
      call.inputs.push_back(
          is_index ? MakeIndices(TensorName(port, i), own_dtype, plan)
                   : MakeTensor(TensorName(port, i), own_dtype, shape, plan.values,
                                RandomFor(Cat(plan.name, " ", call.inputs.size()), seed)));
    }
  }
  bool counts_outputs = false;
  for (const AttrSpec& attr : prototype.attrs) {
    counts_outputs |= attr.name == "N" || attr.name == "num" || attr.name == "num_split";
    if (attr.default_value || (attr.name == "N" && has_dynamic_input)) continue;
    call.attrs.emplace(attr.name, PlausibleAttr(attr.type, dtype, RandomFor(attr.name, seed)));
  }
  const auto dynamic_outputs =
      std::ranges::count(prototype.outputs, PortKind::kDynamic, &Port::kind);
  if (dynamic_outputs > 0 && !counts_outputs) {
    call.outputs.resize(prototype.outputs.size() + (dynamic_outputs * (kDynamicCount - 1)));
  }
  return call;
}

}  // namespace

std::vector<Case> MakeCases(const Prototype& prototype, uint64_t seed) {
  DTypeSet declared;
  for (const Port& port : prototype.inputs) {
    for (const DType dtype : port.dtypes.ToVector()) declared.Insert(dtype);
  }
  if (declared.empty()) declared.Insert(DType::kFloat);
  std::vector<Plan> plans = MakePlans(prototype);
  if (prototype.inputs.empty()) plans.resize(1);

  std::vector<Case> cases;
  for (const DType dtype : declared.ToVector()) {
    for (const Plan& plan : plans) {
      const std::string name = Cat(DTypeName(dtype), "/", plan.name);
      const auto make = [=, &prototype](DType fallback) {
        return MakeCall(prototype, dtype, fallback, plan, seed);
      };
      const auto mix = [=] {
        std::vector<OpCall> calls;
        std::ranges::transform(declared.ToVector(), std::back_inserter(calls), make);
        return calls;
      };
      cases.push_back({name, make(dtype), dtype, plan.name, mix, plan.name.starts_with("large")});
    }
  }
  return cases;
}

}  // namespace opserve::cli
