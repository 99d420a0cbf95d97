#include "protos/resident_codec.h"

#include <algorithm>

#include "core/status.h"
#include "protos/value_codec.h"

namespace opserve {

uint64_t EncodeLifetime(Lifetime lifetime) {
  return lifetime ? std::max<int64_t>(lifetime->count(), 1) : 0;
}

Lifetime DecodeLifetime(uint64_t milliseconds) {
  // More would overflow a clock.
  constexpr std::chrono::milliseconds kAsGoodAsNever = std::chrono::years(100);
  if (milliseconds == 0 || std::cmp_greater(milliseconds, kAsGoodAsNever.count()))
    return std::nullopt;
  return std::chrono::milliseconds(milliseconds);
}

KeptOutputs DecodeKeptOutputs(const v1::KeptOutputs& message) {
  KeptOutputs keep = {.expires_in = DecodeLifetime(message.expires_in_ms())};
  for (const auto& [output, name] : message.names()) keep.names.emplace(output, name);
  return keep;
}

void AddResidency(const Residency& residency, MessageWriter& request) {
  static_assert(
      int{v1::RunOpRequest::kInputsFieldNumber} == int{v1::RunGraphRequest::kInputsFieldNumber} &&
      int{v1::RunOpRequest::kKeepFieldNumber} == int{v1::RunGraphRequest::kKeepFieldNumber});
  if (residency.empty()) return;
  v1::RunOpRequest more;
  for (const auto& [input_name, name] : residency.inputs) {
    v1::Tensor& input = *more.add_inputs();
    input.set_name(input_name);
    input.set_resident(name);
  }
  for (const auto& [output, name] : residency.keep.names)
    (*more.mutable_keep()->mutable_names())[output] = name;
  more.mutable_keep()->set_expires_in_ms(EncodeLifetime(residency.keep.expires_in));
  request.AddFieldsOf(more);
}

void EncodeResident(const ResidentTensor& tensor, v1::ResidentTensor& message) {
  EncodeDescription(tensor.description, *message.mutable_description());
  message.set_size_bytes(tensor.size_bytes);
  message.set_expires_in_ms(EncodeLifetime(tensor.expires_in));
}

absl::StatusOr<ResidentTensor> DecodeResident(const v1::ResidentTensor& message) {
  OPSERVE_ASSIGN_OR_RETURN(Tensor description, DecodeDescription(message.description()));
  return ResidentTensor{std::move(description), message.size_bytes(),
                        DecodeLifetime(message.expires_in_ms())};
}

}  // namespace opserve
