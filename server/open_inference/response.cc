#include "server/open_inference/response.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <string_view>

#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text/text.h"
#include "protos/message_parser.h"
#include "server/open_inference/datatypes.h"

namespace opserve::open_inference {

absl::StatusOr<Response> Response::To(const inference::ModelInferRequest& request) {
  // It is held for as long as the call, outside the memory budget.
  constexpr size_t kMostHeldBytes = size_t{256} << 10;
  Response response;
  size_t held = request.id().size();
  for (const auto& output : request.outputs()) held += sizeof(std::string) + output.name().size();
  if (held > kMostHeldBytes) {
    return InvalidArgument("the id and the outputs' names are above the limit of ",
                           FormatBytes(kMostHeldBytes));
  }
  std::set<std::string_view> seen;
  for (const auto& output : request.outputs()) {
    if (!seen.insert(output.name()).second) {
      return InvalidArgument("output ", Quote(output.name()), " is asked for twice");
    }
    response.wanted_.push_back(output.name());
  }
  response.model_name_ = request.model_name();
  response.id_ = request.id();
  return response;
}

absl::StatusOr<std::vector<const Tensor*>> Response::Select(
    const std::vector<Tensor>& outputs) const {
  std::vector<const Tensor*> selected;
  if (wanted_.empty()) {
    for (const Tensor& output : outputs) selected.push_back(&output);
    return selected;
  }
  std::map<std::string_view, const Tensor*> by_name;
  for (const Tensor& output : outputs) by_name.emplace(output.name, &output);
  for (const std::string& name : wanted_) {
    const auto found = by_name.find(name);
    if (found == by_name.end()) {
      const auto append_name = [](std::string* out, const Tensor& each) { *out += each.name; };
      return InvalidArgument("unknown output ", Quote(name), "; the outputs are ",
                             Printable(absl::StrJoin(outputs, ", ", append_name)));
    }
    selected.push_back(found->second);
  }
  return selected;
}

absl::StatusOr<MessageWriter> Response::Encode(const OpResult& result) const {
  OPSERVE_ASSIGN_OR_RETURN(const std::vector<const Tensor*> selected, Select(result.outputs));
  StackMessage<inference::ModelInferResponse> header;
  header->set_model_name(model_name_);
  header->set_model_version(Cat(std::max<int64_t>(result.stats.graph_version, 1)));
  header->set_id(id_);
  for (const Tensor* output : selected) {
    const std::optional<Datatype> datatype = DatatypeOf(output->dtype);
    if (!datatype) {
      return InvalidArgument("output ", Quote(output->name), " is ", DTypeName(output->dtype),
                             ", which this protocol lacks; use opserve's own RPCs");
    }
    inference::ModelInferResponse::InferOutputTensor& entry = *header->add_outputs();
    entry.set_name(output->name);
    entry.set_datatype(datatype->name);
    entry.mutable_shape()->Add(output->shape.begin(), output->shape.end());
  }

  constexpr int kRawField = inference::ModelInferResponse::kRawOutputContentsFieldNumber;
  MessageWriter message(*header);
  for (const Tensor* output : selected) {
    // Entries go by position, and AddPayload leaves an empty one out.
    output->data.size() == 0 ? message.AddString(kRawField, "")
                             : message.AddPayload(kRawField, output->data);
  }
  if (message.size() < std::numeric_limits<int32_t>::max()) return message;
  return ResourceExhausted("the outputs take ", FormatBytes(message.size()),
                           ", but one message holds less than 2 GiB; use opserve's own RPCs");
}

}  // namespace opserve::open_inference
