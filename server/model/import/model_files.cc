#include "server/model/import/model_files.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/model/import/graph_files.h"
#include "server/model/import/graph_import.h"
#include "server/model/import/onnx/model_reader.h"
#include "server/model/import/onnx/onnx_import.h"

namespace opserve {
namespace {

absl::StatusOr<std::shared_ptr<const Model>> LoadGraph(std::shared_ptr<const Graph> graph,
                                                       ir::Passes passes, const Engine& engine,
                                                       const Cancellation& cancellation) {
  OPSERVE_ASSIGN_OR_RETURN(ImportedGraph imported, ImportGraph(*graph, engine, cancellation));
  graph.reset();
  return KeepLoaded(Compile(std::move(imported), engine, cancellation, passes), engine.allocator());
}

absl::StatusOr<std::shared_ptr<const Model>> LoadOnnx(const std::string& path, ir::Passes passes,
                                                      const Engine& engine,
                                                      const Cancellation& cancellation) try {
  OPSERVE_ASSIGN_OR_RETURN(onnx::ModelDef definition,
                           onnx::ReadModelFile(path, engine.allocator()));
  OPSERVE_ASSIGN_OR_RETURN(Model model,
                           onnx::CompileModel(std::move(definition), engine, cancellation, passes));
  return KeepLoaded(std::move(model), engine.allocator());
} catch (const std::bad_alloc&) {
  return ResourceExhausted("the server ran out of memory");
}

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
                                       const Cancellation& cancellation,
                                       std::vector<std::string>* passed_over) {
  const ir::Passes passes = {.precision = sources.precision};
  NamedModels models;
  if (!sources.graph_folder.empty()) {
    OPSERVE_ASSIGN_OR_RETURN(
        NamedGraphs graphs, ReadGraphFolder(sources.graph_folder, engine.allocator(), passed_over));
    for (auto& [name, graph] : graphs) {
      auto model = LoadGraph(std::move(graph), passes, engine, cancellation);
      if (!model.ok()) return WithContext(Cat("graph ", Quote(name)), model.status());
      models.emplace(name, *std::move(model));
    }
  }
  for (const auto& [name, path] : sources.graph_files) {
    OPSERVE_ASSIGN_OR_RETURN(auto graph, ReadGraphFile(path, engine.allocator()));
    OPSERVE_ASSIGN_OR_RETURN(models[name],
                             LoadGraph(std::move(graph), passes, engine, cancellation));
  }
  for (const auto& [name, path] : sources.onnx_files) {
    if (models.contains(name)) {
      return InvalidArgument(Printable(path), ": the name ", Quote(name),
                             " is taken; give another, as in --model NAME=FILE");
    }
    auto model = LoadOnnx(path, passes, engine, cancellation);
    if (!model.ok()) return WithContext(Printable(path), model.status());
    models.emplace(name, *std::move(model));
  }
  OPSERVE_RETURN_IF_ERROR(cancellation.Check());
  return models;
}

}  // namespace opserve
