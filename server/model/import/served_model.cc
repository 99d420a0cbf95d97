#include "server/model/import/served_model.h"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include <atomic>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_format.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/model/import/graph_import.h"
#include "server/model/import/onnx/model_reader.h"
#include "server/model/import/onnx/onnx_import.h"

namespace opserve {
namespace {

// Knows how much of what it has given is still held, whatever calls take meanwhile.
class CountingAllocator final : public Allocator {
 public:
  explicit CountingAllocator(Allocator& budget) : budget_(budget) {}

  size_t held() const { return *held_; }

  absl::StatusOr<Buffer> Allocate(size_t size) override {
    OPSERVE_ASSIGN_OR_RETURN(Buffer buffer, budget_.Allocate(size));
    *held_ += size;
    std::byte* const data = buffer.data();
    auto release = [held = held_, buffer = std::move(buffer)](std::byte* /*data*/) mutable {
      *held -= std::exchange(buffer, {}).size();
    };
    return Buffer({data, std::move(release)}, size);
  }

  absl::StatusOr<std::shared_ptr<void>> Charge(size_t bytes) override {
    return budget_.Charge(bytes);
  }

 private:
  Allocator& budget_;
  const std::shared_ptr<std::atomic<size_t>> held_ = std::make_shared<std::atomic<size_t>>(0);
};

// Fails unless the files are still as stamped when it has read them.
absl::StatusOr<std::string> HashOf(const FileStamps& files, const Cancellation& cancellation) {
  XXH3_state_t state;
  XXH3_INITSTATE(&state);
  XXH3_128bits_reset(&state);
  std::vector<char> piece(size_t{128} << 10);
  for (const FileStamp& stamp : files) {
    std::ifstream file(stamp.path, std::ios::binary);
    while (file) {
      OPSERVE_RETURN_IF_ERROR(cancellation.Check());
      file.read(piece.data(), std::ssize(piece));
      XXH3_128bits_update(&state, piece.data(), file.gcount());
    }
    if (!file.eof() || !stamp.IsCurrent()) {
      return absl::AbortedError(Cat(Printable(stamp.path), " changed while it was read"));
    }
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return absl::StrFormat("%016x%016x", hash.high64, hash.low64);
}

// `compile` also gives the files that it read.
absl::StatusOr<ServedModel> LoadCounted(
    const ModelLoader& loader,
    absl::FunctionRef<absl::StatusOr<Model>(const Engine&, FileStamps&)> compile) try {
  const Clock::time_point start = Clock::now();
  CountingAllocator memory(loader.engine.allocator());
  ServedModel served;
  OPSERVE_ASSIGN_OR_RETURN(Model model, compile(loader.engine.With(memory), served.files));
  OPSERVE_ASSIGN_OR_RETURN(served.model, KeepLoaded(std::move(model), memory));
  OPSERVE_ASSIGN_OR_RETURN(served.about.content_hash, HashOf(served.files, loader.cancellation));
  served.about.memory_bytes = memory.held();
  served.about.load_time = Clock::now() - start;
  served.about.loaded_at = std::chrono::system_clock::now();
  return served;
} catch (const std::bad_alloc&) {
  return ResourceExhausted("the server ran out of memory");
}

}  // namespace

absl::StatusOr<ServedModel> ModelLoader::LoadOnnx(const std::string& path) const {
  return LoadCounted(*this, [&](const Engine& counted, FileStamps& files) -> absl::StatusOr<Model> {
    OPSERVE_ASSIGN_OR_RETURN(onnx::ModelDef definition,
                             onnx::ReadModelFile(path, counted.allocator()));
    files = definition.files;
    return onnx::CompileModel(std::move(definition), counted, cancellation, passes);
  });
}

absl::StatusOr<ServedModel> ModelLoader::LoadGraph(GraphFile file,
                                                   const NamedModels& models) const {
  // They were read before, since graphs may share them.
  absl::flat_hash_map<const std::byte*, size_t> weights;
  for (const Tensor& each : file.graph->constants) weights[each.data.data()] = each.data.size();
  const auto compile = [&](const Engine& counted, FileStamps& files) -> absl::StatusOr<Model> {
    files = file.files;
    OPSERVE_ASSIGN_OR_RETURN(ImportedGraph imported,
                             ImportGraph(*file.graph, models, counted, cancellation));
    file.graph.reset();
    return Compile(std::move(imported), counted, cancellation, passes);
  };
  OPSERVE_ASSIGN_OR_RETURN(ServedModel served, LoadCounted(*this, compile));
  for (const Program::Slot& slot : served.model->program->slots()) {
    const auto kept = weights.find(slot.tensor.data.data());
    if (kept != weights.end()) served.about.memory_bytes += std::exchange(kept->second, 0);
  }
  return served;
}

std::optional<ServedModel> ModelLoader::Reuse(ServedModel earlier, const std::string& path) const {
  // Plugins are loaded anew each time.
  const auto may_take_over = [](const auto& entry) {
    return entry.second->info().IsForStandardNode();
  };
  if (earlier.model->uses_plugins || earlier.files.front().path != path ||
      std::ranges::any_of(engine.registry().adapters(), may_take_over)) {
    return std::nullopt;
  }
  if (std::ranges::all_of(earlier.files, &FileStamp::IsCurrent)) return earlier;
  // A link may now lead to other external data, beside the same model.
  std::error_code error;
  if (earlier.files.size() > 1 && std::filesystem::is_symlink(path, error)) return std::nullopt;
  for (FileStamp& stamp : earlier.files) stamp = FileStamp::Of(stamp.path);
  const absl::StatusOr<std::string> hash = HashOf(earlier.files, cancellation);
  if (hash.ok() && *hash == earlier.about.content_hash) return earlier;
  return std::nullopt;
}

}  // namespace opserve
