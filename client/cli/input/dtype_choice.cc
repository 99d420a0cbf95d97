#include "client/cli/input/dtype_choice.h"

#include <algorithm>
#include <array>
#include <complex>
#include <optional>
#include <utility>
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

bool Holds(DType dtype, const Element& element) {
  std::array<std::byte, sizeof(std::complex<double>)> stored{};
  return StoreElement(element, dtype, stored.data()).ok();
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

// Whether `dtype` loses anything of the literal that `own` keeps.
bool Narrows(const Literal& literal, DType dtype, DType own) {
  return dtype != own && std::ranges::any_of(literal.elements, [&](const Element& element) {
           std::array<std::byte, sizeof(std::complex<double>)> there{};
           std::array<std::byte, sizeof(std::complex<double>)> back{};
           std::array<std::byte, sizeof(std::complex<double>)> kept{};
           return StoreElement(element, own, kept.data()).ok() &&
                  (!StoreElement(element, dtype, there.data()).ok() ||
                   !StoreElement(LoadElement(dtype, there.data()), own, back.data()).ok() ||
                   back != kept);
         });
}

// Whether the judge minds if one of the inputs that have the dtype `narrow` is `wide` instead.
bool RefusesSomeMix(std::span<const Operand> operands, const std::vector<DType>& dtypes,
                    DType narrow, DType wide, const DTypeJudge& judge) {
  for (size_t i = 0; i < operands.size(); ++i) {
    if (dtypes[i] != narrow || !operands[i].accepted.Contains(wide)) continue;
    std::vector<DType> mixed = dtypes;
    mixed[i] = wide;
    if (!judge.accepts(mixed)) return true;
  }
  return false;
}

// `own` has the dtype that each operand would have alone.
std::vector<DType> WidenWhereAllowed(std::span<const Operand> operands, std::vector<DType> dtypes,
                                     const std::vector<DType>& own, const DTypeJudge& judge) {
  for (size_t i = 0; i < operands.size(); ++i) {
    const auto* const literal = std::get_if<Literal>(&operands[i].value);
    if (literal == nullptr || !Narrows(*literal, dtypes[i], own[i])) continue;
    std::vector<DType> wider = dtypes;
    wider[i] = own[i];
    if (!judge.accepts(wider)) {
      // Literals may have to agree with each other, though not with the tensors.
      for (size_t other = 0; other < operands.size(); ++other) {
        const bool is_literal = std::holds_alternative<Literal>(operands[other].value);
        if (is_literal && own[other] == own[i]) wider[other] = own[i];
      }
      if (!judge.accepts(wider)) continue;
    }
    if (judge.is_strict || RefusesSomeMix(operands, dtypes, dtypes[i], own[i], judge))
      dtypes = wider;
  }
  return dtypes;
}

}  // namespace

std::vector<DType> ChooseDTypes(std::span<const Operand> operands, const DTypeJudge& judge) {
  std::vector<DType> dtypes;
  std::vector<DType> own;
  for (const Operand& operand : operands) {
    const auto* const tensor = std::get_if<Tensor>(&operand.value);
    dtypes.push_back(tensor != nullptr ? tensor->dtype : ChooseDType(operands, operand.accepted));
    own.push_back(tensor != nullptr ? tensor->dtype : ChooseDType({&operand, 1}, operand.accepted));
  }
  if (!judge.accepts) return dtypes;
  return WidenWhereAllowed(operands, std::move(dtypes), own, judge);
}

}  // namespace opserve::cli
