#include <cmath>

#include "core/status.h"
#include "core/text/element_text.h"
#include "inference/open_inference.pb.h"
#include "protos/message_parser.h"
#include "server/http/infer_json.h"
#include "server/open_inference/datatypes.h"

namespace opserve::http {
namespace {

// As "-2.2250738585072014e-308,", and "-128,".
constexpr size_t kMostCharactersPerByte = 7;

// JSON has no numbers that are not finite.
void AppendElement(const Element& element, DType dtype, std::string& text) {
  const double* const number = std::get_if<double>(&element);
  if (number != nullptr && *number == 0 && std::signbit(*number)) {
    text += "-0.0";  // Parsers take "-0" for an integer, which has no sign.
  } else if (number == nullptr || std::isfinite(*number)) {
    text += ElementToString(element, dtype);
  } else {
    text += std::isnan(*number) ? R"("NaN")" : *number > 0 ? R"("Infinity")" : R"("-Infinity")";
  }
}

void AppendData(const Payloads& payloads, const std::string& raw, DType dtype, std::string& text) {
  const size_t size = SizeOf(dtype);
  std::array<std::byte, 4096> piece{};
  for (size_t at = 0, end = payloads.SizeOf(raw); at < end; at += size) {
    if (at % piece.size() == 0) {
      payloads.CopyPart(raw, at, std::min(piece.size(), end - at), piece.data());
    }
    if (at > 0) text += ',';
    AppendElement(LoadElement(dtype, &piece[at % piece.size()]), dtype, text);
  }
}

// Without its closing brace, since a tree of the elements would take far more than their text.
std::string OpenObject(const Json& object) {
  std::string text = TextOf(object);
  text.pop_back();
  return text;
}

}  // namespace

absl::StatusOr<Answer> WriteInferResponse(ByteChain message,
                                          const Translation::BinaryOutputs& binary,
                                          Allocator& budget) {
  inference::ModelInferResponse response;
  OPSERVE_ASSIGN_OR_RETURN(const Payloads payloads, ParseMessage(std::move(message), response,
                                                                 kParseWholeBytes, kModelBounds));
  const auto is_binary = [&](int i) {
    const auto found = binary.by_name.find(response.outputs(i).name());
    return found == binary.by_name.end() ? binary.by_default : found->second;
  };
  size_t most_bytes = 256;
  for (int i = 0; i < response.outputs_size(); ++i) {
    most_bytes += 256 + payloads.SizeOf(response.raw_output_contents(i)) *
                            (is_binary(i) ? 1 : kMostCharactersPerByte);
  }
  absl::StatusOr<std::shared_ptr<void>> charge = budget.Charge(most_bytes);
  if (!charge.ok()) return WithContext("the answer", charge.status());
  Answer answer = {.charge = *std::move(charge)};
  std::string& text = answer.body;
  text.reserve(most_bytes);

  Json header = {{"model_name", response.model_name()},
                 {"model_version", response.model_version()}};
  if (!response.id().empty()) header["id"] = response.id();
  text += OpenObject(header) + R"(,"outputs":[)";
  for (int i = 0; i < response.outputs_size(); ++i) {
    const auto& output = response.outputs(i);
    const std::string& raw = response.raw_output_contents(i);
    Json entry = {{"name", output.name()},
                  {"datatype", output.datatype()},
                  {"shape", std::vector(output.shape().begin(), output.shape().end())}};
    if (i > 0) text += ',';
    if (is_binary(i)) {
      entry["parameters"]["binary_data_size"] = payloads.SizeOf(raw);
      text += TextOf(entry);
      continue;
    }
    OPSERVE_ASSIGN_OR_RETURN(const DType dtype, open_inference::ParseDatatype(output.datatype()));
    text += OpenObject(entry) + R"(,"data":[)";
    AppendData(payloads, raw, dtype, text);
    text += "]}";
  }
  text += "]}";

  for (int i = 0; i < response.outputs_size(); ++i) {
    if (!is_binary(i)) continue;
    const std::string& raw = response.raw_output_contents(i);
    const size_t at = text.size();
    answer.json_bytes = answer.json_bytes.value_or(at);
    text.resize(at + payloads.SizeOf(raw));
    if (text.size() > at) payloads.CopyTo(raw, reinterpret_cast<std::byte*>(text.data() + at));
  }
  return answer;
}

}  // namespace opserve::http
