#include "sdk/project/compile_commands.h"

#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "client/cli/files.h"
#include "sdk/project/text_files.h"

namespace opserve::cli {

void WriteCompileCommands(const SourceTree& tree, const Compiler& compiler) {
  // The format allows no key of our own, so each entry has this as its output.
  constexpr const char* kMark = "opserve-build.o";
  const std::filesystem::path path = tree.root / "compile_commands.json";
  if (Exists(path) && !absl::StrContains(ReadText(path).value_or(""), kMark)) return;

  std::error_code error;
  const std::string folder = std::filesystem::current_path(error);
  nlohmann::json entries = nlohmann::json::array();
  for (const SourceFile& source : tree.sources) {
    Arguments words = compiler.For(tree, {}).Command();
    words.insert(words.end(), {"-c", AsArgument(source.path)});
    entries.push_back({{"directory", folder},
                       {"file", source.path.string()},
                       {"arguments", words},
                       {"output", kMark}});
  }
  StagedFile file(AsArgument(path));
  const std::string text = entries.dump(1, ' ', false, nlohmann::json::error_handler_t::replace);
  if (!entries.empty() && file.Write(text, "\n").ok()) file.Commit().IgnoreError();
}

}  // namespace opserve::cli
