// The text of a graph file.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "opserve/v1/op_service.pb.h"

namespace opserve {

enum class GraphSyntax { kProtobufText, kJson };

// Each node's origin becomes `file_name` and its line, with which a failure starts too.
absl::StatusOr<v1::GraphFile> ParseGraphText(const std::string& text, GraphSyntax syntax,
                                             const std::string& file_name);

}  // namespace opserve
