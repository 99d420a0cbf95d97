#include "server/model/import/model_files.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/model/import/repository.h"
#include "server/model/import/served_model.h"
#include "server/model/limits.h"

namespace opserve {
namespace {

class CatalogLoader {
 public:
  CatalogLoader(const ModelLoader& loader, const NamedModels& earlier, const LoadLog& log)
      : loader_(loader), earlier_(earlier), log_(log) {}

  absl::StatusOr<NamedModels> Load(const ModelSources& sources) && {
    if (!sources.graph_folder.empty()) OPSERVE_RETURN_IF_ERROR(ReadGraphs(sources.graph_folder));
    for (const ModelFile& file : sources.graph_files) {
      OPSERVE_ASSIGN_OR_RETURN(graphs_[file.name],
                               ReadGraphFile(file.path, loader_.engine.allocator()));
    }
    // A name that is given twice shows at once, not after the first has loaded.
    std::set<std::string> names;
    for (const ModelFile& file : sources.onnx_files) {
      OPSERVE_RETURN_IF_ERROR(CheckNameIsFree(file, !names.insert(file.name).second));
    }
    if (!sources.repository.empty()) OPSERVE_RETURN_IF_ERROR(AddRepository(sources.repository));
    for (const ModelFile& file : sources.onnx_files) {
      OPSERVE_RETURN_IF_ERROR(CheckNameIsFree(file, models_.contains(file.name)));
      OPSERVE_RETURN_IF_ERROR(AddOnnx(file));
    }
    for (const auto& entry : graphs_) OPSERVE_RETURN_IF_ERROR(AddGraph(entry.first));
    if (!graphs_.empty()) log_(LogLevel::kInfo, "loaded graphs", {{"count", std::ssize(graphs_)}});
    return std::move(models_);
  }

 private:
  using Origin = ServedModel::Origin;

  // A volume that is being remounted looks like this.
  absl::Status CheckMayBeEmpty(const std::string& folder, Origin origin) const {
    const char* const kind = origin == Origin::kGraphFile ? "graph" : "model";
    for (const auto& [name, versions] : earlier_) {
      if (NewestOf(versions).origin != origin) continue;
      return InvalidArgument(Printable(folder), " holds no ", kind,
                             "; to serve none, restart the server");
    }
    return absl::OkStatus();
  }

  absl::Status ReadGraphs(const std::string& folder) {
    std::vector<std::string> passed_over;
    OPSERVE_ASSIGN_OR_RETURN(graphs_,
                             ReadGraphFolder(folder, loader_.engine.allocator(), &passed_over));
    for (const std::string& file : passed_over) {
      log_(LogLevel::kInfo, "passed over a file that is no graph", {{"file", file}});
    }
    if (!graphs_.empty()) return absl::OkStatus();
    log_(LogLevel::kWarning, "the folder holds no graph", {{"folder", folder}});
    return CheckMayBeEmpty(folder, Origin::kGraphFile);
  }

  absl::Status AddRepository(const std::string& folder) {
    OPSERVE_ASSIGN_OR_RETURN(const std::vector<ModelFile> files, ListRepository(folder, log_));
    for (const ModelFile& file : files) {
      OPSERVE_RETURN_IF_ERROR(CheckNameIsFree(file, /*is_taken=*/false));
      OPSERVE_RETURN_IF_ERROR(AddOnnx(file));
      models_[file.name][file.version].origin = Origin::kRepository;
    }
    if (!files.empty()) return absl::OkStatus();
    log_(LogLevel::kWarning, "the repository holds no model, such as NAME/1/model.onnx",
         {{"folder", folder}});
    return CheckMayBeEmpty(folder, Origin::kRepository);
  }

  absl::Status CheckNameIsFree(const ModelFile& file, bool is_taken) const {
    if (!is_taken && !graphs_.contains(file.name)) return absl::OkStatus();
    return InvalidArgument(Printable(file.path), ": the name ", Quote(file.name),
                           " is taken; give another, as in --model NAME=FILE");
  }

  absl::Status AddOnnx(const ModelFile& file) {
    if (const auto earlier = FindServed(earlier_, file.name, file.version); earlier.ok()) {
      if (std::optional<ServedModel> same = loader_.Reuse(**earlier, file.path)) {
        models_[file.name][file.version] = *std::move(same);
        return absl::OkStatus();
      }
    }
    absl::StatusOr<ServedModel> served = loader_.LoadOnnx(file.path);
    if (!served.ok()) return WithContext(Printable(file.path), served.status());
    served->about.version = file.version;
    models_[file.name][file.version] = *std::move(served);
    log_(LogLevel::kInfo, "loaded a model",
         {{"name", file.name}, {"file", file.path}, {"version", file.version}});
    return absl::OkStatus();
  }

  // After the graphs that are its nodes.
  absl::Status AddGraph(const std::string& name) {
    if (models_.contains(name)) return absl::OkStatus();
    const bool is_cycle = std::ranges::count(callers_, name) > 0;
    callers_.push_back(name);
    if (is_cycle || std::ssize(callers_) > limits::kMaxGraphNesting) {
      return InvalidArgument(
          is_cycle ? "graphs call one another in a cycle"
                   : Cat("graphs nest deeper than the limit of ", limits::kMaxGraphNesting),
          ": ", absl::StrJoin(callers_, " -> "));
    }
    GraphFile& file = graphs_.find(name)->second;
    for (const GraphNode& node : file.graph->nodes) {
      if (graphs_.contains(node.op_type) && !loader_.engine.registry().Contains(node.op_type)) {
        OPSERVE_RETURN_IF_ERROR(AddGraph(node.op_type));
      }
    }
    callers_.pop_back();
    absl::StatusOr<ServedModel> served = loader_.LoadGraph(std::move(file), models_);
    if (!served.ok()) return WithContext(Cat("graph ", Quote(name)), served.status());
    served->origin = Origin::kGraphFile;
    models_[name][1] = *std::move(served);
    return absl::OkStatus();
  }

  const ModelLoader& loader_;
  const NamedModels& earlier_;
  const LoadLog& log_;
  NamedGraphs graphs_;
  std::vector<std::string> callers_;
  NamedModels models_;
};

}  // namespace

absl::StatusOr<ModelFile> ParseModelFile(std::string_view text) {
  const size_t equals = text.find('=');
  // A path may hold that sign too, as in run/lr=0.1/model.onnx.
  std::error_code error;
  const bool is_named = equals != std::string_view::npos && !std::filesystem::exists(text, error);
  ModelFile file = {std::string(text.substr(0, equals)),
                    std::string(is_named ? text.substr(equals + 1) : text)};
  if (!is_named) file.name = std::filesystem::path(file.path).stem();
  if (file.name.empty() || file.path.empty() || Printable(file.name) != file.name) {
    return InvalidArgument(Quote(text),
                           " is not FILE.onnx or NAME=FILE.onnx, with a printable name");
  }
  return file;
}

bool IsOnnxFileName(const std::string& path) { return absl::EndsWithIgnoreCase(path, ".onnx"); }

absl::StatusOr<NamedModels> LoadModels(const ModelSources& sources, const Engine& engine,
                                       const Cancellation& cancellation, const NamedModels& earlier,
                                       const LoadLog& log) {
  const ModelLoader loader = {engine, cancellation, {.precision = sources.precision}};
  OPSERVE_ASSIGN_OR_RETURN(NamedModels models, CatalogLoader(loader, earlier, log).Load(sources));
  OPSERVE_RETURN_IF_ERROR(cancellation.Check());
  // Files and unpacked weights have left buffers of sizes that calls will not ask for.
  engine.allocator().Trim();
  return models;
}

}  // namespace opserve
