// Graph files and their weights. docs/graphs.md has the format.
#pragma once

#include <memory>
#include <string>

#include "core/files/file_stamp.h"
#include "core/graph.h"

namespace opserve {

struct GraphFile {
  std::shared_ptr<const Graph> graph;
  FileStamps files;  // Its own, and then those of its weights.
};

using NamedGraphs = std::map<std::string, GraphFile, std::less<>>;

// By its extension.
bool IsGraphFileName(const std::string& path);

// The weights that the graph refers to become constants, in memory from `allocator`. A failure
// names the file. Only importing checks the graph itself.
absl::StatusOr<GraphFile> ReadGraphFile(const std::string& path, Allocator& allocator);

// Each graph file directly in `folder`, under its name without the extension. Files that are
// plainly something else are left out, and their names added to any `passed_over`.
absl::StatusOr<NamedGraphs> ReadGraphFolder(const std::string& folder, Allocator& allocator,
                                            std::vector<std::string>* passed_over = nullptr);

}  // namespace opserve
