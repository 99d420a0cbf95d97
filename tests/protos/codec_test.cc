// Our reading and writing of the wire, against protobuf's generated code.
#include <google/protobuf/text_format.h>

#include <algorithm>

#include "core/exec/buffer_pool.h"
#include "protos/call_codec.h"
#include "protos/prototype_codec.h"
#include "protos/result_codec.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"
#include "tests/support/wire.h"

namespace opserve::testing {
namespace {

using ::testing::ElementsAre;
constexpr auto kExhausted = absl::StatusCode::kResourceExhausted;

template <typename Message = v1::RunOpRequest>
Message FromText(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

absl::StatusOr<OpCall> Decode(const std::string& bytes, Allocator& allocator = HeapAllocator()) {
  v1::RunOpRequest request;
  const absl::StatusOr<Payloads> payloads = ParseMessage(Chop(bytes, 5000), request);
  if (!payloads.ok()) return payloads.status();
  absl::StatusOr<OpRequest> decoded = DecodeRequest(request, {*payloads, allocator});
  if (!decoded.ok()) return decoded.status();
  decoded->late_inputs.CopyPayloads(decoded->call.inputs);
  return decoded->call;
}

absl::StatusOr<OpCall> DecodeText(const std::string& fields) {
  return Decode(FromText("op_type: 'Op' " + fields).SerializeAsString());
}

Tensor RandomBytes(size_t size, std::mt19937& random) {
  std::vector<uint8_t> bytes(size);
  std::generate(bytes.begin(), bytes.end(), [&] { return static_cast<uint8_t>(random()); });
  return MakeTensor(DType::kUint8, {static_cast<int64_t>(size)}, bytes);
}

// Valid fields in any order, with repeats and unknown ones.
std::string RandomRequest(std::mt19937& random) {
  static const std::vector<std::string> kTensorFields = {
      FromText<v1::Tensor>("name: 'x'").SerializeAsString(),
      FromText<v1::Tensor>("shape: [2, -1] dtype: DT_BF16").SerializeAsString(),
      FromText<v1::Tensor>("data: 'eight by'").SerializeAsString(),
      FromText<v1::Tensor>("data: '" + std::string(200, 'd') + "'").SerializeAsString(),
      FromText<v1::Tensor>("ranges {max: 4} float_values: 1.5").SerializeAsString(),
      std::string("\x22\x00", 2),    // Empty data.
      "\x20\x07",                    // The number of `data`, as a varint.
      "\xa3\x06\x22\x01z\xa4\x06"};  // An unknown group that holds a field 4.
  static const std::vector<std::string> kOtherFields = {
      FromText("op_type: 'Acos'").SerializeAsString(),
      FromText("attrs {key: 'a' value {tensor {data: 'abc'}}}").SerializeAsString(),
      FromText("attrs {key: 'b' value {ints {values: [1, 2]}}}").SerializeAsString()};
  std::string bytes;
  for (size_t field = random() % 6; field > 0; --field) {
    std::string tensor;
    for (size_t i = random() % 5; i > 0; --i)
      tensor += kTensorFields[random() % kTensorFields.size()];
    MessageWriter input;
    input.AddString(v1::RunOpRequest::kInputsFieldNumber, tensor);
    bytes += random() % 3 == 0 ? kOtherFields[random() % kOtherFields.size()] : input.Flatten();
  }
  return bytes;
}

TEST(MessageParser, AgreesWithProtobufOnValidAndDamagedBytes) {
  std::mt19937 random(1);
  for (uint32_t round = 0; round < 3000; ++round) {
    std::string bytes = RandomRequest(random);
    if (!bytes.empty() && round % 3 == 1)
      bytes[random() % bytes.size()] = static_cast<char>(random() % 128);
    if (!bytes.empty() && round % 3 == 2) bytes.resize(random() % bytes.size());
    ASSERT_EQ(ParserDifference<v1::RunOpRequest>(bytes, 1 + (round % 40), round), std::nullopt)
        << round;
  }
}

TEST(MessageParser, BoundsWhatIsNotAPayload) {
  std::string empty_inputs;
  for (size_t i = 0; i <= SkeletonBounds().fields; ++i) empty_inputs.append("\x12\x00", 2);
  EXPECT_THAT(Decode(empty_inputs), FailsWith(kExhausted, "limit of 262144 fields"));
  v1::RunOpRequest request;
  request.set_op_type(std::string(SkeletonBounds().bytes, 'a'));
  EXPECT_THAT(Decode(request.SerializeAsString()), FailsWith(kExhausted, "limit of 4 MiB"));
  EXPECT_THAT(Decode("\x12\x7f"), IsInvalid("not a valid opserve.v1.RunOpRequest"));
}

TEST(CallCodec, RoundTripsThroughTheGeneratedCode) {
  std::mt19937 random(2);
  const Tensor table = I32({2}, {5, 6});
  const OpCall call = {
      "Op",
      {Named("a", RandomBytes(100000, random)), RandomBytes(0, random), RandomBytes(7, random)},
      {{"0", int64_t{-1}},
       {"1", 0.5F},
       {"2", false},
       {"3", std::string()},
       {"4", DType::kFloat},
       {"5", table},
       {"6", std::vector<int64_t>{}},
       {"7", std::vector{1.0F}},
       {"8", std::vector{true}},
       {"9", std::vector<std::string>{"s"}},
       {"a", std::vector{DType::kBfloat16}},
       {"b", std::vector{table}},
       {"c", std::vector<std::vector<int64_t>>{{1}, {}}}},
      {{.dtype = DType::kBool, .shape = {-1}, .format = Format::kNchw, .ranges = {{1, 4}}}}};
  v1::RunOpRequest generated;
  ASSERT_TRUE(generated.ParseFromString(EncodeCall(call).Flatten()));
  EXPECT_EQ(generated.attrs().at("4").type(), v1::DT_FLOAT);
  EXPECT_EQ(generated.outputs(0).format(), v1::FORMAT_NCHW);

  const OpCall decoded = Must(Decode(generated.SerializeAsString()));
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    EXPECT_EQ(decoded.inputs.at(i).name, call.inputs[i].name);
    EXPECT_EQ(Values<uint8_t>(decoded.inputs[i]), Values<uint8_t>(call.inputs[i]));
  }
  for (const auto& [name, attr] : call.attrs) {
    EXPECT_EQ(TypeOf(decoded.attrs.at(name)), TypeOf(attr));
    EXPECT_EQ(AttrToString(decoded.attrs.at(name)), AttrToString(attr));
  }
  EXPECT_THAT(Values<int32_t>(std::get<Tensor>(decoded.attrs.at("5"))), ElementsAre(5, 6));
  EXPECT_EQ(TypeAndShape(decoded.outputs.at(0)), "bool[1..4]");
}

TEST(CallCodec, ConvertsValueLists) {
  const OpCall call =
      Must(DecodeText("inputs {dtype: DT_FLOAT16 shape: 2 int_values: [1, -2]} inputs {dtype: "
                      "DT_COMPLEX64 float_values: [1, 2]}"
                      "inputs {dtype: DT_UINT64 uint_values: 18446744073709551615} inputs {dtype: "
                      "DT_BOOL bool_values: true}"));
  EXPECT_THAT(Values<uint16_t>(call.inputs[0]), ElementsAre(0x3C00, 0xC000));
  EXPECT_THAT(Values<float>(call.inputs[1]), ElementsAre(1, 2));
  EXPECT_THAT(Values<uint64_t>(call.inputs[2]), ElementsAre(UINT64_MAX));
  EXPECT_THAT(Values<uint8_t>(call.inputs[3]), ElementsAre(1));
}

TEST(CallCodec, RefusesBadFields) {
  const std::pair<const char*, const char*> refusals[] = {
      {"inputs {data: 'abcd'}", "Op: input 0: the dtype is not set"},
      {"inputs {name: 'x' dtype: 6}", "Op: input \"x\": 6 is not a DataType"},
      {"inputs {dtype: DT_INT8 format: 99}", "99 is not a Format"},
      {"inputs {dtype: DT_INT8 data: 'a' int_values: 1}", "give only one of"},
      {"inputs {dtype: DT_INT8 shape: 3 int_values: 1}",
       "int8[3] takes 3 values, but the list has 1"},
      {"inputs {dtype: DT_INT8 shape: 2 int_values: [1, 300]}", "value 1: 300 does not fit int8"},
      {"inputs {dtype: DT_INT8 chunked: true}", "needs RunOpStream"},
      {"attrs {key: 'a' value {}}", "attribute \"a\": has no value"},
      {"attrs {key: 'a' value {type: DT_UNSPECIFIED}}", "DT_UNSPECIFIED"},
      {"outputs {data: 'a'}", "declared output 0: must not have data"}};
  for (const auto& [fields, message] : refusals)
    EXPECT_THAT(DecodeText(fields), IsInvalid(message));
  EXPECT_THAT(Decode(""), IsInvalid("op_type is not set"));
  BufferPool small(1000);
  EXPECT_THAT(Decode(EncodeCall({"Op", {Zeros(DType::kInt8, {2000})}}).Flatten(), small),
              FailsWith(kExhausted, "input 0: needs"));
}

TEST(ResultCodec, ChunksAreOrdinaryProtobufUnderTheLimit) {
  std::mt19937 random(3);
  const std::vector<std::vector<size_t>> cases = {{},
                                                  {0},
                                                  {64, 0, 3},
                                                  {kChunkBytes - 1, 0, 5},
                                                  {kChunkBytes, kChunkBytes + 1},
                                                  std::vector<size_t>(4096, 1500)};
  for (const std::vector<size_t>& sizes : cases) {
    OpResult result{{}, {1, 2, 3}};
    for (const size_t size : sizes) result.outputs.push_back(Named("y", RandomBytes(size, random)));
    ResultEncoder encoder(result);
    ResultAssembler assembler(HeapAllocator());
    std::vector<std::string> outputs;
    while (!encoder.done()) {
      const std::string bytes = encoder.Next().Flatten();
      ASSERT_LE(bytes.size(), kMaxResponseBytes);
      v1::RunOpResponse response;
      ASSERT_TRUE(response.ParseFromString(bytes));
      EXPECT_EQ(response.has_stats(), encoder.done());
      for (const v1::OutputChunk& chunk : response.outputs()) {
        if (chunk.name() == "y") outputs.emplace_back();
        ASSERT_EQ(chunk.offset(), outputs.at(chunk.index()).size());
        outputs.back() += chunk.data();
      }
      const Payloads payloads = Must(ParseMessage(Chop(bytes, 50000), response));
      ASSERT_THAT(assembler.Add(response, payloads), IsOk());
    }
    const OpResult assembled = Must(std::move(assembler).Finish());
    EXPECT_EQ(assembled.stats.blocks, 3);
    ASSERT_EQ(outputs.size(), sizes.size());
    for (size_t i = 0; i < sizes.size(); ++i) {
      const auto text = [](const Tensor& tensor) {
        return std::string_view(tensor.data.As<char>().data(), tensor.data.size());
      };
      ASSERT_TRUE(outputs[i] == text(result.outputs[i]) &&
                  outputs[i] == text(assembled.outputs.at(i)));
    }
  }
}

TEST(ResultCodec, NeverHandsBackAPartialOrGarbledResult) {
  for (const char* text :
       {"outputs {dtype: DT_INT8 shape: 2 data: 'ab'}",
        "outputs {dtype: DT_INT8 shape: 2 data: 'a'} stats {}",
        "outputs {dtype: DT_INT8 shape: 2 data: 'abc'} stats {}",
        "outputs {dtype: DT_INT8 shape: 2 offset: 1 data: 'b'} stats {}",
        "outputs {index: 4294967295} stats {}", "outputs {dtype: DT_INT8 shape: -2} stats {}"}) {
    ResultAssembler assembler(HeapAllocator());
    absl::Status status = assembler.Add(FromText<v1::RunOpResponse>(text), Payloads());
    if (status.ok()) status = std::move(assembler).Finish().status();
    EXPECT_THAT(status, FailsWith(absl::StatusCode::kDataLoss, "garbled")) << text;
  }
}

TEST(PrototypeCodec, RoundTrips) {
  const auto message = FromText<v1::DescribeOpResponse>(
      "op_type: 'Op' description: 'Does.' inputs {name: 'x' kind: DYNAMIC dtypes: [DT_FLOAT, "
      "DT_BOOL]}"
      "outputs {name: 'y'} attrs {name: 'k' type: LIST_LIST_INT required: true} runs_in_blocks: "
      "true "
      "attrs {name: 't' type: TYPE default_value {type: DT_UNSPECIFIED}}");
  const Prototype prototype = Must(DecodePrototype(message, Payloads()));
  EXPECT_EQ(prototype.inputs[0].kind, PortKind::kDynamic);
  EXPECT_EQ(prototype.attrs[0].type, AttrType::kListListInt);
  EXPECT_EQ(EncodePrototype(prototype).DebugString(), message.DebugString());
}

}  // namespace
}  // namespace opserve::testing
