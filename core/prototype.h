#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/attr.h"
#include "core/dtype.h"

namespace opserve {

enum class PortKind { kRequired, kOptional, kDynamic };

// A named input or output. A dynamic port x stands for any number of tensors: x0, x1...
struct Port {
  std::string name;
  PortKind kind = PortKind::kRequired;
  DTypeSet dtypes;
};

inline bool HasTensorNamed(const Port& port, std::string_view name) {
  if (port.kind != PortKind::kDynamic) return name == port.name;
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  return name.size() > port.name.size() && name.starts_with(port.name) &&
         std::ranges::all_of(name.substr(port.name.size()), is_digit);
}

struct AttrSpec {
  std::string name;
  AttrType type = AttrType::kInt;
  std::optional<Attr> default_value;  // None for a required attribute.
};

// What the outputs' shapes depend on: op info's subTypeOfInferShape.
enum class ShapeSource {
  kUnstated = 0,
  kInputShapes = 1,
  kInputValues = 2,
  kKernelWithinRange = 3,
  kKernel = 4,
};

// How an operator is to be run. docs/writing-an-operator.md explains each key.
struct OpInfo {
  bool supports_blocks = false;
  bool has_block_entry = false;
  int64_t block_axis = -1;  // An axis of the first input, or -1 for its element count.
  ShapeSource shape_source = ShapeSource::kUnstated;
  bool writes_every_byte = false;
  bool allocates_outputs = false;
  bool is_random = false;          // Equal calls may give different results.
  bool skims_first_input = false;  // The work does not grow with its size.
  int64_t cost_per_element = 16;   // In units of one vectorized addition.

  bool RunsInBlocks() const { return supports_blocks && has_block_entry; }
};

// An operator's signature, as plain data.
struct Prototype {
  std::string op_type;
  std::string description;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<AttrSpec> attrs;
  OpInfo info;

  // The description's first line.
  std::string Summary() const { return description.substr(0, description.find('\n')); }

  const AttrSpec* FindAttr(std::string_view name) const {
    for (const AttrSpec& attr : attrs) {
      if (attr.name == name) return &attr;
    }
    return nullptr;
  }
};

}  // namespace opserve
