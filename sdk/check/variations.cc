#include "sdk/check/variations.h"

#include <cfloat>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/status.h"
#include "core/text/element_text.h"
#include "sdk/check/random_tensor.h"

namespace opserve::cli {
namespace {

// Past any rank or size of the cases, and past int32.
constexpr int64_t kLarge = 1000;
constexpr int64_t kHuge = (int64_t{1} << 32) + (int64_t{1} << 31) + 1;

DTypeSet DTypesOfPorts(const Prototype& prototype) {
  DTypeSet all;
  for (const auto* const ports : {&prototype.inputs, &prototype.outputs}) {
    for (const Port& port : *ports) {
      for (const DType dtype : port.dtypes.ToVector()) all.Insert(dtype);
    }
  }
  return all;
}

std::vector<Attr> ValuesToTry(const Prototype& prototype, const AttrSpec& attr) {
  std::vector<Attr> values;
  if (attr.type == AttrType::kBool) values = {false, true};
  if (attr.type == AttrType::kInt)
    values = {int64_t{0}, int64_t{-1}, -kLarge, int64_t{2}, kLarge, kHuge};
  // Prototypes often declare a dtype as an Int.
  const bool is_number =
      attr.type == AttrType::kInt && absl::EndsWith(absl::AsciiStrToLower(attr.name), "type");
  if (is_number) values.clear();
  for (const DType dtype : DTypesOfPorts(prototype).ToVector()) {
    if (attr.type == AttrType::kType) values.emplace_back(dtype);
    if (is_number) values.emplace_back(static_cast<int64_t>(dtype));
  }
  return values;
}

double LargestOf(DType dtype) {
  if (dtype == DType::kFloat16) return 65504;
  if (dtype == DType::kBfloat16) return 0x1.FEp127;
  return dtype == DType::kDouble || dtype == DType::kComplex128 ? DBL_MAX : FLT_MAX;
}

std::map<std::string, std::vector<Element>> SpecialValuesOf(DType dtype) {
  const size_t unused_bits = 64 - 8 * std::min<size_t>(SizeOf(dtype), 8);
  switch (KindOf(dtype)) {
    case DTypeKind::kSigned:
      return {{"extremes", {INT64_MIN >> unused_bits, INT64_MAX >> unused_bits, int64_t{-1}}}};
    case DTypeKind::kUnsigned:
      return {{"extremes", {UINT64_MAX >> unused_bits, uint64_t{0}}}};
    case DTypeKind::kFloat:
    case DTypeKind::kComplex:
      return {{"nan", {std::nan("")}},
              {"infinities", {HUGE_VAL, -HUGE_VAL}},
              {"extremes", {LargestOf(dtype), -LargestOf(dtype), 1 / LargestOf(dtype)}}};
    default:
      return {};
  }
}

class Variations {
 public:
  Variations(const Prototype& prototype, const Case& base) : prototype_(prototype), base_(base) {}

  std::vector<Case> Make() && {
    for (const AttrSpec& attr : prototype_.attrs) VaryAttr(attr);
    VaryRequiredLists();
    for (size_t i = 0; i < base_.call.inputs.size(); ++i) VaryValues(i);
    return std::move(cases_);
  }

 private:
  Case& Add(const std::string& variation) {
    return cases_.emplace_back(Case{.name = Cat(base_.name, "/", variation),
                                    .call = base_.call,
                                    .dtype = base_.dtype,
                                    .may_be_slow = base_.may_be_slow,
                                    .base = base_.name,
                                    .variation = variation});
  }

  void VaryAttr(const AttrSpec& attr) {
    const auto given = base_.call.attrs.find(attr.name);
    const std::optional<Attr> usual =
        given != base_.call.attrs.end() ? given->second : attr.default_value;
    if (!usual) return;  // It counts tensors.
    for (const Attr& value : ValuesToTry(prototype_, attr)) {
      if (AttrToString(value) == AttrToString(*usual)) continue;
      Case& varied = Add(Cat(attr.name, "=", AttrToString(value)));
      varied.call.attrs.insert_or_assign(attr.name, value);
      const auto* const number = std::get_if<int64_t>(&value);
      varied.may_be_slow |= number != nullptr && std::abs(*number) >= kLarge;
    }
  }

  // Windows and strides tend to need one value for each axis.
  void VaryRequiredLists() {
    for (size_t length = 2; length <= 5; ++length) {
      Case* varied = nullptr;
      for (const AttrSpec& attr : prototype_.attrs) {
        if (attr.type != AttrType::kListInt || attr.default_value) continue;
        if (varied == nullptr) varied = &Add(Cat("lists-of-", length));
        varied->call.attrs.insert_or_assign(attr.name, std::vector<int64_t>(length, 1));
      }
    }
  }

  // Every other element stays ordinary.
  void VaryValues(size_t input) {
    const Tensor& usual = base_.call.inputs[input];
    if (usual.data.size() == 0) return;
    for (const auto& [name, values] : SpecialValuesOf(usual.dtype)) {
      Case& varied = Add(Cat(usual.name, "=", name));
      varied.has_extreme_values = true;
      varied.may_be_slow |= name == "extremes";
      FillTensor(varied.call.inputs[input], [&usual, &special = values](size_t position) {
        return position % 2 == 0 ? special[position / 2 % special.size()]
                                 : ElementAt(usual, position);
      }).IgnoreError();  // Each one fits.
    }
  }

  const Prototype& prototype_;
  const Case& base_;
  std::vector<Case> cases_;
};

}  // namespace

std::vector<Case> VariationsOf(const Prototype& prototype, const Case& base) {
  return Variations(prototype, base).Make();
}

}  // namespace opserve::cli
