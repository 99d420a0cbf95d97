#include "server/plugins/messages.h"

#include <gmock/gmock.h>

#include <random>

#include "server/plugins/isolated_op.h"

namespace opserve::testing {
namespace {

Prototype WithEveryAttrType() {
  const Tensor tensor{"t", DType::kInt8, {2}, Buffer::Of<int8_t>({1, -2})};
  Prototype prototype{"Op", "Text.", {{"x", PortKind::kDynamic, {DType::kBool}}}, {}, {}, {}};
  for (const Attr& value :
       std::vector<Attr>{int64_t{-5}, 0.5F, true, std::string("a\0b", 3), DType::kInt8, tensor,
                         std::vector<int64_t>{1, 2}, std::vector{1.5F}, std::vector{true, false},
                         std::vector<std::string>{"", "c"}, std::vector{DType::kBool},
                         std::vector{tensor}, std::vector<std::vector<int64_t>>{{}, {3}}}) {
    prototype.attrs.push_back({"a", TypeOf(value), value});
  }
  return prototype;
}

std::string Encoded(const Prototype& prototype) {
  std::string bytes;
  Encode(FromWorker(LoadReply{absl::OkStatus(), {{prototype, true}}}), bytes);
  return bytes;
}

TEST(Messages, CarryEveryAttrType) {
  const Prototype sent = WithEveryAttrType();
  ASSERT_EQ(sent.attrs.size(), std::variant_size_v<Attr>);
  FromWorker message;
  ASSERT_TRUE(Decode(Encoded(sent), message));
  const Prototype& received = std::get<LoadReply>(message).ops.at(0).prototype;
  EXPECT_EQ(received.inputs.at(0).dtypes, sent.inputs[0].dtypes);
  for (size_t i = 0; i < sent.attrs.size(); ++i) {
    EXPECT_EQ(AttrToString(*received.attrs.at(i).default_value),
              AttrToString(*sent.attrs[i].default_value));
  }
  EXPECT_EQ(std::get<Tensor>(*received.attrs[5].default_value).data.As<int8_t>()[1], -2);
}

TEST(Messages, RefuseTooFewOrTooManyBytes) {
  const std::string bytes = Encoded(WithEveryAttrType());
  FromWorker message;
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(Decode(bytes.substr(0, size), message)) << size;
  }
  EXPECT_FALSE(Decode(bytes + '\0', message));
}

TEST(Messages, DamagedBytesAreRefusedOrReadAsTheyStand) {
  const std::string sound = Encoded(WithEveryAttrType());
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string bytes = sound;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    FromWorker message;
    std::string again;
    if (!Decode(bytes, message)) {
      ++refused;
      continue;
    }
    Encode(message, again);
    EXPECT_EQ(again.size(), bytes.size());
  }
  EXPECT_GT(refused, 1000);
}

TEST(Messages, APrototypeIsCheckedOnArrival) {
  EXPECT_TRUE(IsWellFormed(WithEveryAttrType()));
  for (void (*damage)(Prototype&) : std::initializer_list<void (*)(Prototype&)>{
           [](Prototype& p) { p.op_type = "\xff"; },
           [](Prototype& p) { p.inputs[0].kind = static_cast<PortKind>(3); },
           [](Prototype& p) { p.attrs[0].type = AttrType::kString; },
           [](Prototype& p) { p.info.cost_per_element = -1; }}) {
    Prototype prototype = WithEveryAttrType();
    damage(prototype);
    EXPECT_FALSE(IsWellFormed(prototype));
  }
}

}  // namespace
}  // namespace opserve::testing
