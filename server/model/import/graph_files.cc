#include "server/model/import/graph_files.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "core/files/companion_files.h"
#include "core/files/npy.h"
#include "core/files/text_file.h"
#include "core/status.h"
#include "core/text/text.h"
#include "protos/graph_codec.h"
#include "server/model/import/foreign_files.h"
#include "server/model/import/graph_text.h"
#include "server/model/import/safetensors.h"
#include "server/model/limits.h"

namespace opserve {
namespace {

namespace fs = std::filesystem;

using TensorNames = std::set<std::string>;

std::string ExtensionOf(const fs::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

std::optional<GraphSyntax> SyntaxOf(const fs::path& path) {
  const std::string extension = ExtensionOf(path);
  if (extension == ".json") return GraphSyntax::kJson;
  const bool is_text = extension == ".textproto" || extension == ".txtpb" || extension == ".pbtxt";
  return is_text ? std::optional(GraphSyntax::kProtobufText) : std::nullopt;
}

// Graphs that use the same tensor of the same file share its memory.
class WeightReader {
 public:
  explicit WeightReader(Allocator& allocator) : allocator_(allocator) {}

  absl::Status AddTo(Graph& graph, const fs::path& file, const std::string& relative,
                     const TensorNames& wanted, FileStamps& read) {
    OPSERVE_ASSIGN_OR_RETURN(const fs::path path, FindCompanionFile(file, relative));
    read.push_back(StampOfCompanion(file, relative, path));
    std::map<std::string, Tensor>& known = tensors_[{path, fs::path(relative).filename()}];
    const auto is_new = [&](const std::string& name) {
      return wanted.contains(name) && !known.contains(name);
    };
    OPSERVE_ASSIGN_OR_RETURN(std::vector<Tensor> tensors, Read(path, relative, is_new));
    for (const Tensor& tensor : tensors) known.emplace(tensor.name, tensor);
    for (const auto& [name, tensor] : known) {
      if (wanted.contains(name)) graph.constants.push_back(tensor);
    }
    return absl::OkStatus();
  }

 private:
  // Read, not mapped, so that a file that changes later cannot change or crash a call.
  absl::StatusOr<std::vector<Tensor>> Read(const fs::path& path, const fs::path& stated,
                                           absl::FunctionRef<bool(const std::string&)> is_wanted) {
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    if (!file) return InvalidArgument(std::generic_category().message(errno));
    const auto size = static_cast<size_t>(file.tellg());
    const auto read = [&](size_t offset, const Buffer& target) {
      file.seekg(static_cast<std::streamoff>(offset));
      file.read(target.As<char>().data(), static_cast<std::streamsize>(target.size()));
      return file ? absl::OkStatus() : InvalidArgument("it cannot be read to its end");
    };
    if (ExtensionOf(stated) == ".safetensors")
      return ReadSafetensors(size, read, is_wanted, allocator_);
    if (ExtensionOf(stated) != ".npy") return InvalidArgument("use a .npy or .safetensors file");
    if (!is_wanted(stated.stem())) return std::vector<Tensor>();
    OPSERVE_ASSIGN_OR_RETURN(const Buffer whole, allocator_.Allocate(size));
    OPSERVE_RETURN_IF_ERROR(read(0, whole));
    OPSERVE_ASSIGN_OR_RETURN(Tensor tensor, ParseNpy(whole, allocator_));
    tensor.name = stated.stem();
    return std::vector{tensor};
  }

  Allocator& allocator_;
  std::map<std::pair<fs::path, fs::path>, std::map<std::string, Tensor>> tensors_;
};

absl::StatusOr<GraphFile> ReadGraph(const fs::path& path, const std::string& cited,
                                    Allocator& allocator, WeightReader& weights) {
  const std::optional<GraphSyntax> syntax = SyntaxOf(path);
  if (!syntax)
    return InvalidArgument(Printable(cited), ": use .textproto, .txtpb, .pbtxt or .json");
  FileStamps files = {FileStamp::Of(path)};
  OPSERVE_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path, limits::kMaxGraphFileBytes));
  OPSERVE_ASSIGN_OR_RETURN(const v1::GraphFile file, ParseGraphText(text, *syntax, cited));
  absl::StatusOr<Graph> graph = DecodeGraph(file.graph(), Payloads(), allocator);
  if (!graph.ok()) return WithContext(Printable(cited), graph.status());

  TensorNames wanted(graph->outputs.begin(), graph->outputs.end());
  for (const GraphNode& node : graph->nodes) wanted.insert(node.inputs.begin(), node.inputs.end());
  for (const std::string& relative : file.weights()) {
    OPSERVE_RETURN_IF_ERROR(WithContext(Cat(Printable(cited), ": weights ", Quote(relative)),
                                        weights.AddTo(*graph, path, relative, wanted, files)));
  }
  return GraphFile{std::make_shared<const Graph>(*std::move(graph)), std::move(files)};
}

}  // namespace

bool IsGraphFileName(const std::string& path) { return SyntaxOf(path).has_value(); }

absl::StatusOr<GraphFile> ReadGraphFile(const std::string& path, Allocator& allocator) {
  WeightReader weights(allocator);
  return ReadGraph(path, path, allocator, weights);
}

absl::StatusOr<NamedGraphs> ReadGraphFolder(const std::string& folder, Allocator& allocator,
                                            std::vector<std::string>* passed_over) {
  std::set<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    // Editors and macOS leave hidden files beside real ones.
    const fs::path& path = entry->path();
    if (SyntaxOf(path) && !path.filename().string().starts_with('.')) paths.insert(path);
  }
  if (error) return InvalidArgument("cannot read ", Printable(folder), ": ", error.message());

  NamedGraphs graphs;
  WeightReader weights(allocator);
  for (const fs::path& path : paths) {
    // Clients see a node's origin, and have no business with the server's folders.
    const std::string cited = path.filename();
    const std::string name = path.stem();
    if (!fs::is_regular_file(path, error)) {
      return InvalidArgument(Printable(cited), ": it is not a regular file");
    }
    if (IsPlainlyNoGraph(path)) {
      if (passed_over != nullptr) passed_over->push_back(cited);
      continue;
    }
    if (Printable(name) != name || graphs.contains(name)) {
      return InvalidArgument(Printable(cited), ": a graph's name must be printable and its own");
    }
    OPSERVE_ASSIGN_OR_RETURN(graphs[name], ReadGraph(path, cited, allocator, weights));
  }
  return graphs;
}

}  // namespace opserve
