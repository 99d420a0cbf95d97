#include "protos/prototype_codec.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "core/status.h"
#include "core/text/text.h"
#include "protos/value_codec.h"

namespace opserve {
namespace {

// One string that is not UTF-8 would make the whole message unreadable.
Attr Sendable(Attr value) {
  const auto mend = [](std::string& text) {
    if (!std::ranges::all_of(text, absl::ascii_isascii)) text = Printable(text);
  };
  if (auto* text = std::get_if<std::string>(&value)) mend(*text);
  if (auto* texts = std::get_if<std::vector<std::string>>(&value))
    std::ranges::for_each(*texts, mend);
  return value;
}

void EncodePort(const Port& port, v1::PortDescription& message) {
  message.set_name(port.name);
  message.set_kind(static_cast<v1::PortDescription::Kind>(port.kind));
  for (const DType dtype : port.dtypes.ToVector()) message.add_dtypes(EncodeDType(dtype));
}

Port DecodePort(const v1::PortDescription& message) {
  Port port{message.name(), static_cast<PortKind>(message.kind()), {}};
  for (const int number : message.dtypes()) {
    // A newer server may know dtypes that this client does not.
    if (const absl::StatusOr<DType> dtype = DecodeDType(number); dtype.ok())
      port.dtypes.Insert(*dtype);
  }
  return port;
}

}  // namespace

v1::DescribeOpResponse EncodePrototype(const Prototype& prototype) {
  v1::DescribeOpResponse message;
  message.set_op_type(prototype.op_type);
  message.set_description(prototype.description);
  for (const Port& port : prototype.inputs) EncodePort(port, *message.add_inputs());
  for (const Port& port : prototype.outputs) EncodePort(port, *message.add_outputs());
  for (const AttrSpec& spec : prototype.attrs) {
    v1::AttrDescription& attr = *message.add_attrs();
    attr.set_name(spec.name);
    attr.set_type(static_cast<v1::AttrDescription::Type>(static_cast<int>(spec.type) + 1));
    attr.set_required(!spec.default_value);
    if (spec.default_value)
      EncodeAttr(Sendable(*spec.default_value), *attr.mutable_default_value());
  }
  message.set_runs_in_blocks(prototype.info.RunsInBlocks());
  return message;
}

absl::StatusOr<Prototype> DecodePrototype(const v1::DescribeOpResponse& message,
                                          const Payloads& payloads) {
  Prototype prototype;
  prototype.op_type = message.op_type();
  prototype.description = message.description();
  for (const auto& port : message.inputs()) prototype.inputs.push_back(DecodePort(port));
  for (const auto& port : message.outputs()) prototype.outputs.push_back(DecodePort(port));
  for (const v1::AttrDescription& attr : message.attrs()) {
    if (attr.type() == v1::AttrDescription::TYPE_UNSPECIFIED ||
        !v1::AttrDescription::Type_IsValid(attr.type())) {
      return absl::UnimplementedError(
          Cat("attribute ", Quote(attr.name()), " has a type that this client does not know"));
    }
    AttrSpec spec{attr.name(), static_cast<AttrType>(attr.type() - 1), std::nullopt};
    if (!attr.required()) {
      // A prototype may well default a Type to DT_UNDEFINED, which no request may send.
      const v1::AttrValue& value = attr.default_value();
      const bool is_undefined = value.has_type() && value.type() == v1::DT_UNSPECIFIED;
      OPSERVE_ASSIGN_OR_RETURN(spec.default_value,
                               is_undefined ? absl::StatusOr<Attr>(DType::kUndefined)
                                            : DecodeAttr(value, payloads, HeapAllocator()));
    }
    prototype.attrs.push_back(std::move(spec));
  }
  prototype.info.supports_blocks = prototype.info.has_block_entry = message.runs_in_blocks();
  return prototype;
}

}  // namespace opserve
