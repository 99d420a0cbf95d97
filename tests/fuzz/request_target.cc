// The request decoder against protobuf's own parser. An input is two bytes that say how the network
// cuts the message, then the message, which is tried as each kind of request.
#include <google/protobuf/text_format.h>

#include <optional>
#include <utility>

#include "core/exec/buffer_pool.h"
#include "protos/call_codec.h"
#include "server/open_inference/request.h"
#include "tests/fuzz/choices.h"
#include "tests/fuzz/target.h"
#include "tests/support/wire.h"

namespace opserve::fuzz {
namespace {

constexpr size_t kBudget = size_t{4} << 20;

absl::StatusOr<OpRequest> Decode(const v1::RunOpRequest& request, const DecodeContext& context) {
  return DecodeRequest(request, context);
}

// For an operator with an attribute of each type, named a to m.
absl::StatusOr<OpRequest> Decode(const inference::ModelInferRequest& request,
                                 const DecodeContext& context) {
  Prototype prototype;
  prototype.op_type = "Any";
  for (size_t type = 0; type < std::variant_size_v<Attr>; ++type) {
    prototype.attrs.push_back(
        {std::string(1, static_cast<char>('a' + type)), static_cast<AttrType>(type), std::nullopt});
  }
  return open_inference::DecodeOpRequest(request, prototype, context);
}

// All of a call, in a form that compares.
std::string Canonical(OpCall call) {
  std::string bytes;
  // One at a time, since protobuf writes a map in any order.
  for (auto& attr : std::exchange(call.attrs, {})) {
    bytes += EncodeCall({.op_type = {}, .attrs = {std::move(attr)}}).Flatten();
  }
  return bytes + EncodeCall(call).Flatten();
}

// A call must decode alike whether its payloads are in its fields or still in the message.
template <typename Request>
void CompareCalls(const Request& whole, const Request& skeleton, const Payloads& payloads) {
  BufferPool memory(kBudget);
  const auto outcome = [&](const Request& request,
                           const Payloads& source) -> std::optional<std::string> {
    absl::StatusOr<OpRequest> decoded = Decode(request, {source, memory});
    Require(!absl::IsInternal(decoded.status()), decoded.status().ToString());
    if (!decoded.ok()) return std::nullopt;
    decoded->late_inputs.CopyPayloads(decoded->call.inputs);
    return Canonical(std::move(decoded->call));
  };
  Require(outcome(whole, Payloads()) == outcome(skeleton, payloads), "the decoded calls differ");
  Require(memory.usage().in_use == 0, "decoding kept memory");
}

void CompareCalls(const v1::RunOpStreamRequest& whole, const v1::RunOpStreamRequest& skeleton,
                  const Payloads& payloads) {
  for (int i = 0; i < whole.parts_size(); ++i) {
    if (!whole.parts(i).has_call()) continue;
    CompareCalls(whole.parts(i).call(), skeleton.parts(i).call(), payloads);
  }
}

template <typename Request>
void TestAs(const std::string& bytes, size_t longest_piece, uint32_t seed) {
  const auto difference = testing::ParserDifference<Request>(bytes, longest_piece, seed);
  Require(!difference, Request::descriptor()->name(), ": ", difference.value_or(""));

  Request whole;
  if (!whole.ParseFromString(bytes)) return;
  Request skeleton;
  const absl::StatusOr<Payloads> payloads =
      ParseMessage(testing::Chop(bytes, longest_piece, seed), skeleton, /*parse_whole_bytes=*/0);
  CompareCalls(whole, skeleton, payloads.value());
}

template <typename Request>
std::string SeedOf(const std::string& text) {
  Request request;
  Require(google::protobuf::TextFormat::ParseFromString(text, &request), "a bad seed: ", text);
  return "\x07\x01" + request.SerializeAsString();
}

}  // namespace

void TestOneInput(std::string_view input) {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  // Protobuf would log every string that is not UTF-8.
  const google::protobuf::LogSilencer silencer;
#endif
  Choices choices(input);
  const size_t longest_piece = 1 + choices.Below(256);
  const auto seed = static_cast<uint32_t>(choices.Bytes(1));
  const std::string bytes(choices.rest());
  TestAs<v1::RunOpRequest>(bytes, longest_piece, seed);
  TestAs<v1::RunOpStreamRequest>(bytes, longest_piece, seed);
  TestAs<inference::ModelInferRequest>(bytes, longest_piece, seed);
}

std::vector<std::string> Seeds() {
  const size_t large = kParseWholeBytes + 1;  // Its copy is put off.
  const std::string calls[] = {
      "op_type: 'Acos' inputs {name: 'x' dtype: DT_FLOAT shape: [1, 2] data: 'abcdefgh'}",
      R"(op_type: 'Lists'
         inputs {dtype: DT_FLOAT16 shape: 2 float_values: [0.5, inf] format: FORMAT_NCHW}
         inputs {dtype: DT_COMPLEX64 float_values: [1, -1]}
         inputs {dtype: DT_INT8 shape: 2 int_values: [-128, 127]}
         inputs {dtype: DT_UINT64 uint_values: 18446744073709551615}
         inputs {dtype: DT_BOOL bool_values: true})",
      R"(op_type: 'Descriptions'
         inputs {dtype: DT_BF16 shape: [-1, 0] ranges {min: 1 max: -1} ranges {}}
         outputs {name: 'y' dtype: DT_INT32 shape: -2})",
      R"(op_type: 'Scalars'
         attrs {key: 'i' value {i: -1}} attrs {key: 'f' value {f: nan}}
         attrs {key: 'b' value {b: true}} attrs {key: 's' value {s: 'edge'}}
         attrs {key: 'type' value {type: DT_DOUBLE}}
         attrs {key: 'tensor' value {tensor {dtype: DT_INT16 data: 'ab'}}})",
      R"(op_type: 'Series'
         attrs {key: 'a' value {ints {values: [1, 2]}}} attrs {key: 'b' value {floats {values: 1}}}
         attrs {key: 'c' value {bools {values: true}}} attrs {key: 'd' value {strings {values: ''}}}
         attrs {key: 'e' value {types {values: DT_BOOL}}}
         attrs {key: 'f' value {tensors {values {dtype: DT_UINT8 data: 'a'}}}}
         attrs {key: 'g' value {int_lists {values {values: 1} values {}}}})",
      Cat("op_type: 'Large' inputs {dtype: DT_UINT8 shape: ", large, " data: '",
          std::string(large, 'a'), "'}")};
  std::vector<std::string> seeds = {SeedOf<v1::RunOpStreamRequest>(R"(
      parts {id: 1 timeout_ms: 5 call {op_type: 'A' inputs {dtype: DT_INT8 shape: 4 chunked: true}}}
      parts {id: 1 chunk {offset: 2 data: 'cd'}}
      parts {id: 1 cancel: true})")};
  seeds.push_back(SeedOf<inference::ModelInferRequest>(R"(
      inputs {name: 'x' datatype: 'FP16' shape: [1, 2]
              parameters {key: 'format' value {string_param: 'NCHW'}}}
      inputs {name: 'e' datatype: 'BOOL' shape: 0}
      raw_input_contents: ['abcd', ''] outputs {name: 'y'}
      parameters {key: 'a' value {uint64_param: 7}} parameters {key: 'b' value {double_param: 0.1}}
      parameters {key: 'c' value {bool_param: true}} parameters {key: 'e' value {string_param: 'BF16'}})"));
  seeds.push_back(SeedOf<inference::ModelInferRequest>(R"(
      inputs {datatype: 'INT8' shape: 2 contents {int_contents: [-128, 127]}}
      parameters {key: 'h' value {string_param: '1e-3, nan'}}
      parameters {key: 'j' value {string_param: '["a", b]'}}
      parameters {key: 'm' value {string_param: '[[1,2],[]]'}})"));
  for (const std::string& call : calls) {
    seeds.push_back(SeedOf<v1::RunOpRequest>(call));
    seeds.push_back(SeedOf<v1::RunOpStreamRequest>(Cat("parts {id: 7 call {", call, "}}")));
  }
  return seeds;
}

}  // namespace opserve::fuzz
