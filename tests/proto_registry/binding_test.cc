#include "proto_registry/binding.h"

#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using ::testing::ElementsAre;

constexpr DTypeSet kFloats = {DType::kFloat, DType::kDouble};

// Ports are written "x", "x?" if optional and "x*" if dynamic.
Prototype Signature(const std::vector<std::string>& inputs,
                    const std::vector<std::string>& outputs = {"y"},
                    const std::vector<AttrSpec>& attrs = {}) {
  const auto parse = [](const std::vector<std::string>& texts) {
    std::vector<Port> ports;
    for (const std::string& text : texts) {
      Port& port = ports.emplace_back(Port{text.substr(0, text.find_first_of("?*")), {}, kFloats});
      if (text.ends_with('?')) port.kind = PortKind::kOptional;
      if (text.ends_with('*')) port.kind = PortKind::kDynamic;
    }
    return ports;
  };
  return {"Op", "", parse(inputs), parse(outputs), attrs, {}};
}

// Input i holds the value i.
OpCall CallWith(const std::vector<std::string>& names, const AttrMap& attrs = {},
                const std::vector<Tensor>& outputs = {}) {
  OpCall call{"Op", {}, attrs, outputs};
  for (const std::string& name : names) {
    call.inputs.push_back(Named(name, F32({}, {static_cast<float>(call.inputs.size())})));
  }
  return call;
}

absl::StatusOr<BoundCall> Bind(const Prototype& prototype, const OpCall& call) {
  return BindToPrototype(prototype, call, InputValues::kRequired);
}

// "x=0 y=1": each bound input with the position it came from.
std::string Placed(const Prototype& prototype, const std::vector<std::string>& names) {
  std::string text;
  for (const Tensor& input : Must(Bind(prototype, CallWith(names))).inputs.tensors) {
    text += (text.empty() ? "" : " ") + input.name + "=" +
            std::to_string(static_cast<int>(Values<float>(input)[0]));
  }
  return text;
}

TEST(Binding, PlacesInputsByNameOrPosition) {
  EXPECT_EQ(Placed(Signature({"a", "b?", "c?"}), {"", ""}), "a=0 b=1");
  EXPECT_EQ(Placed(Signature({"a", "b?", "c?"}), {"c", "a"}), "a=1 c=0");
  EXPECT_EQ(Placed(Signature({"a?", "b"}), {""}), "b=0");
  EXPECT_EQ(Placed(Signature({"x*", "axis"}), {"", "", ""}), "x0=0 x1=1 axis=2");
  EXPECT_EQ(Placed(Signature({"x*", "z*"}), {"z0", "x1", "x0"}), "x0=2 x1=1 z0=0");
  EXPECT_EQ(Placed(Signature({}), {}), "");
}

TEST(Binding, RefusesBadInputLists) {
  const Prototype fixed = Signature({"a", "b?"});
  const Prototype dynamic = Signature({"x*", "b?"});
  EXPECT_THAT(Bind(fixed, CallWith({})), IsInvalid("got 0 inputs; the inputs are a, b (optional)"));
  EXPECT_THAT(Bind(fixed, CallWith({"", "", ""})), IsInvalid("got 3 inputs"));
  EXPECT_THAT(Bind(fixed, CallWith({"a", ""})), IsInvalid("input 1 has no name"));
  EXPECT_THAT(Bind(fixed, CallWith({"q\n"})), IsInvalid(R"(unknown input "q\n")"));
  EXPECT_THAT(Bind(fixed, CallWith({"b"})), IsInvalid("input \"a\" is missing"));
  EXPECT_THAT(Bind(fixed, CallWith({"a", "a"})), IsInvalid("input \"a\" is given twice"));
  EXPECT_THAT(Bind(dynamic, CallWith({"", ""})), IsInvalid("more than one way, so name them"));
  EXPECT_THAT(Bind(Signature({"a?", "b?", "c"}), CallWith({"", ""})),
              IsInvalid("more than one way"));
  EXPECT_THAT(Bind(dynamic, CallWith({"x0", "x4000000000"})), IsInvalid("input \"x1\" is missing"));
  EXPECT_THAT(Bind(dynamic, CallWith({"x00"})),
              IsInvalid("the inputs are x0, x1..., b (optional)"));
  EXPECT_THAT(Bind(dynamic, CallWith(std::vector<std::string>(4097))), IsInvalid("limit of 4096"));
}

TEST(Binding, RefusesBadTensors) {
  const Prototype prototype = Signature({"x"});
  const Tensor partial{.dtype = DType::kFloat, .shape = {-1}};
  Tensor badly_ranged = partial;
  badly_ranged.ranges = {{5, 2}};
  EXPECT_THAT(Bind(prototype, {"Op", {I32({}, {1})}}),
              IsInvalid("input \"x\": dtype int32 is not one of float32, float64"));
  EXPECT_THAT(Bind(prototype, {"Op", {F32({2, 2}, {1, 2, 3})}}),
              IsInvalid("float32[2,2] takes 16 bytes, but the data has 12"));
  EXPECT_THAT(Bind(prototype, {"Op", {partial}}), IsInvalid("negative dim"));
  EXPECT_THAT(BindToPrototype(prototype, {"Op", {partial}}, InputValues::kOptional), IsOk());
  EXPECT_THAT(BindToPrototype(prototype, {"Op", {badly_ranged}}, InputValues::kOptional),
              IsInvalid("the range 5..2 does not fit axis 0"));
  EXPECT_TRUE(Must(Bind(prototype, {"Op", {{.dtype = DType::kFloat, .shape = {0}}}}))
                  .inputs.tensors[0]
                  .data);
}

TEST(Binding, ConformsAttributes) {
  const auto bound = [](AttrType type, const Attr& given) {
    const Prototype prototype = Signature({}, {"y"}, {{"a", type, std::nullopt}});
    const absl::StatusOr<BoundCall> call = Bind(prototype, CallWith({}, {{"a", given}}));
    if (!call.ok()) return std::string(call.status().message());
    return TypeOf(*call->FindAttr("a")) == type ? AttrToString(*call->FindAttr("a")) : "wrong type";
  };
  EXPECT_EQ(bound(AttrType::kFloat, int64_t{2}), "2");
  EXPECT_EQ(bound(AttrType::kListInt, int64_t{2}), "[2]");
  EXPECT_EQ(bound(AttrType::kListFloat, int64_t{2}), "[2]");
  EXPECT_EQ(bound(AttrType::kListFloat, std::vector<int64_t>{1, 2}), "[1, 2]");
  EXPECT_EQ(bound(AttrType::kListString, std::string("s")), "[\"s\"]");
  EXPECT_EQ(bound(AttrType::kInt, DType::kInt32), "3");
  EXPECT_EQ(bound(AttrType::kInt, 1.5F),
            "attribute \"a\": must be of type Int, but got the Float 1.5");
  EXPECT_THAT(bound(AttrType::kType, int64_t{3}), ::testing::HasSubstr("must be of type Type"));
  EXPECT_THAT(bound(AttrType::kBool, int64_t{1}), ::testing::HasSubstr("must be of type Bool"));
  EXPECT_THAT(bound(AttrType::kTensor, F32({9}, {1})), ::testing::HasSubstr("takes 36 bytes"));
  EXPECT_THAT(bound(AttrType::kString, std::string(2 << 20, 'a')),
              ::testing::HasSubstr("limit of 1 MiB"));
}

TEST(Binding, RefusesUnknownAndMissingAttributesAndFillsDefaults) {
  const Prototype prototype =
      Signature({}, {"y"}, {{"k", AttrType::kInt, std::nullopt}, {"on", AttrType::kBool, true}});
  EXPECT_THAT(Bind(prototype, CallWith({})),
              IsInvalid("the required attribute \"k\" (Int) is missing"));
  EXPECT_THAT(Bind(prototype, CallWith({}, {{"block_id", int64_t{1}}})),
              IsInvalid("unknown attribute \"block_id\"; the attributes are k, on"));
  EXPECT_TRUE(
      std::get<bool>(*Must(Bind(prototype, CallWith({}, {{"k", int64_t{1}}}))).FindAttr("on")));
}

TEST(Binding, CountsDynamicInputs) {
  const Prototype prototype = Signature({"x*"}, {"y"}, {{"N", AttrType::kInt, int64_t{1}}});
  EXPECT_EQ(std::get<int64_t>(*Must(Bind(prototype, CallWith({"", "", ""}))).FindAttr("N")), 3);
  EXPECT_THAT(Bind(prototype, CallWith({""}, {{"N", int64_t{9}}})),
              IsInvalid("\"N\" is 9, but the call has 1 tensors for \"x\""));
  EXPECT_THAT(Bind(Signature({"i*", "x*"}, {"y"}, prototype.attrs), CallWith({"i0", "i1", "x0"})),
              IsInvalid("is 2, but the call has 1 tensors for \"x\""));
}

TEST(Binding, CountsDynamicOutputs) {
  const Prototype counted = Signature({}, {"y*", "n"}, {{"num", AttrType::kInt, std::nullopt}});
  const auto names = [&](const OpCall& call) {
    std::vector<std::string> result;
    for (const Tensor& output : Must(Bind(counted, call)).outputs.tensors)
      result.push_back(output.name);
    return result;
  };
  EXPECT_THAT(names(CallWith({}, {{"num", int64_t{2}}})), ElementsAre("y0", "y1", "n"));
  EXPECT_THAT(names(CallWith({}, {}, std::vector<Tensor>(2))), ElementsAre("y0", "n"));
  EXPECT_THAT(Bind(counted, CallWith({}, {{"num", int64_t{2}}}, std::vector<Tensor>(2))),
              IsInvalid("\"num\" is 2"));
  EXPECT_THAT(Bind(counted, CallWith({}, {{"num", int64_t{-1}}})), IsInvalid("use 0 to 4096"));
  EXPECT_THAT(Bind(counted, CallWith({}, {{"num", INT64_MAX}})), IsInvalid("use 0 to 4096"));
  EXPECT_THAT(Bind(Signature({}, {"y*"}), CallWith({})), IsInvalid("declare the outputs"));
}

TEST(Binding, RefusesBadDeclarations) {
  const Prototype prototype = Signature({});
  const auto declare = [&](const std::vector<Tensor>& outputs) {
    return Bind(prototype, CallWith({}, {}, outputs));
  };
  EXPECT_THAT(declare(std::vector<Tensor>(2)),
              IsInvalid("2 outputs are declared, but the operator has 1"));
  EXPECT_THAT(declare({{.name = "z"}}), IsInvalid("declared output \"y\": is named \"z\""));
  EXPECT_THAT(declare({{.dtype = DType::kBool}}), IsInvalid("dtype bool is not one of"));
  EXPECT_THAT(declare({{.dtype = DType::kFloat, .shape = {-5}}}), IsInvalid("negative dim -5"));
  EXPECT_THAT(declare({F32({}, {1})}), IsInvalid("has data"));
}

}  // namespace
}  // namespace opserve::testing
