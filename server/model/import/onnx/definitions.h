// An ONNX model as plain data, with its weights in memory.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "core/attr.h"
#include "core/files/file_stamp.h"

namespace opserve::onnx {

inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 29;

struct GraphDef;

struct NodeDef {
  std::string name;
  std::string op_type;
  std::string domain;  // Empty for the standard one.
  std::string overload;
  std::vector<std::string> inputs;  // An empty name leaves one out.
  std::vector<std::string> outputs;
  AttrMap attrs;
  std::map<std::string, std::shared_ptr<const GraphDef>> graphs;
  // In a function: the attributes that take the value of one of the caller's.
  std::map<std::string, std::string> references;
  // Why it cannot run, such as an attribute of a kind that opserve lacks.
  absl::Status flaw;
};

// What a file says of a value.
struct ValueDef {
  Tensor description;
  absl::Status flaw;                        // Why it is no tensor that opserve has.
  std::vector<std::string> dim_names = {};  // Empty ones for dims that have none.
};

struct GraphDef {
  std::vector<ValueDef> inputs;
  std::vector<ValueDef> outputs;
  std::vector<Tensor> initializers;
  std::vector<NodeDef> nodes;
  std::map<std::string, Tensor> declared;  // Inner values and outputs. Not to be trusted.
};

using Opsets = std::map<std::string, int64_t>;  // By domain.

struct FunctionDef {
  GraphDef body;
  AttrMap defaults;
  Opsets opsets;
};

struct ModelDef {
  using FunctionName = std::tuple<std::string, std::string, std::string>;

  // Null unless the node calls a function of this model.
  const FunctionDef* FunctionFor(const NodeDef& node) const {
    const auto found = functions.find({node.domain, node.op_type, node.overload});
    return found == functions.end() ? nullptr : &found->second;
  }

  std::string description;
  FileStamps files;  // Its own, and then those of its external data.
  GraphDef graph;
  Opsets opsets;
  std::map<FunctionName, FunctionDef> functions;  // By domain, name and overload.
};

// From the format's number for it. Fails with InvalidArgument, naming one that opserve lacks.
absl::StatusOr<DType> DTypeOfNumber(int64_t number);

}  // namespace opserve::onnx
