#include "client/cli/input/dtype_choice.h"

#include <algorithm>
#include <array>
#include <complex>
#include <optional>
#include <vector>

namespace opserve::cli {
namespace {

// What a literal's notation suggests. Each kind can express those before it.
enum class Notation { kBool, kInteger, kReal, kComplex };

// Dtypes that can stand in for each other, the usual one first.
using Family = std::vector<DType>;

using Literals = std::vector<const Literal*>;

Notation NotationOf(const Element& element) {
  if (std::holds_alternative<bool>(element)) return Notation::kBool;
  if (std::holds_alternative<double>(element)) return Notation::kReal;
  if (std::holds_alternative<std::complex<double>>(element)) return Notation::kComplex;
  return Notation::kInteger;
}

Notation WidestNotation(const Literals& literals) {
  std::optional<Notation> widest;
  for (const Literal* literal : literals) {
    for (const Element& element : literal->elements) {
      widest = std::max(widest.value_or(Notation::kBool), NotationOf(element));
    }
  }
  return widest.value_or(Notation::kReal);
}

std::vector<Family> FamiliesByPreference(Notation notation) {
  using enum DType;
  const Family bools = {kBool};
  const Family integers = {kInt32, kInt64, kUint64, kUint32};
  const Family small_integers = {kInt16,  kUint16,  kInt8,  kUint8, kQint32,
                                 kQint16, kQuint16, kQint8, kQuint8};
  const Family floats = {kFloat, kDouble, kFloat16, kBfloat16};
  const Family complexes = {kComplex64, kComplex128};
  if (notation == Notation::kBool) return {bools, integers, floats, small_integers, complexes};
  if (notation == Notation::kInteger) return {integers, floats, small_integers, complexes, bools};
  if (notation == Notation::kReal) return {floats, complexes, integers, small_integers, bools};
  return {complexes, floats, integers, small_integers, bools};
}

bool IsZero(const Element& element) {
  return std::visit([](auto number) { return number == decltype(number){}; }, element);
}

// Rounding is fine, unless it leaves nothing of a number.
bool Holds(DType dtype, const Element& element) {
  std::array<std::byte, sizeof(std::complex<double>)> stored{};
  return StoreElement(element, dtype, stored.data()).ok() &&
         IsZero(LoadElement(dtype, stored.data())) == IsZero(element);
}

bool HoldsAll(DType dtype, const Literals& literals) {
  return std::ranges::all_of(literals, [&](const Literal* literal) {
    return std::ranges::all_of(literal->elements,
                               [&](const Element& element) { return Holds(dtype, element); });
  });
}

DType UsualDType(const Literals& literals, DTypeSet accepted) {
  for (Family& family : FamiliesByPreference(WidestNotation(literals))) {
    std::erase_if(family, [&](DType dtype) { return !accepted.Contains(dtype); });
    if (family.empty()) continue;
    const auto fit =
        std::ranges::find_if(family, [&](DType dtype) { return HoldsAll(dtype, literals); });
    return fit == family.end() ? family.front() : *fit;
  }
  return DType::kFloat;  // The port accepts no tensor dtype, which the engine reports.
}

DType ChooseDType(std::span<const Operand> operands, DTypeSet accepted) {
  Literals peers;
  std::optional<DType> other_float;
  for (const Operand& operand : operands) {
    const bool is_peer = operand.accepted == accepted;
    const auto* const tensor = std::get_if<Tensor>(&operand.value);
    if (tensor == nullptr) {
      if (is_peer) peers.push_back(&std::get<Literal>(operand.value));
    } else if (accepted.Contains(tensor->dtype)) {
      if (is_peer) return tensor->dtype;
      if (!other_float && KindOf(tensor->dtype) == DTypeKind::kFloat) other_float = tensor->dtype;
    }
  }
  const DType usual = UsualDType(peers, accepted);
  // An operator's floats nearly always share one precision, even if their ports differ.
  return KindOf(usual) == DTypeKind::kFloat ? other_float.value_or(usual) : usual;
}

}  // namespace

absl::StatusOr<Tensor> ToTensor(std::span<const Operand> operands, size_t index) {
  const Operand& operand = operands[index];
  if (const auto* const tensor = std::get_if<Tensor>(&operand.value)) return *tensor;
  return Convert(operand.value, {.dtype = ChooseDType(operands, operand.accepted)});
}

}  // namespace opserve::cli
