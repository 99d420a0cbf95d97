#include "sdk/project/op_choice.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

// A project's own macros may register a name in ways that the scan does not know.
bool Mentions(const SourceFile& file, const std::string& word) {
  const std::string& text = file.text;
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    const bool starts_word = at == 0 || !IsWordCharacter(text[at - 1]);
    if (starts_word && !IsWordCharacter(text[at + word.size()])) return true;
  }
  return false;
}

std::string Advice(const std::string& op, const std::vector<std::string>& kernels) {
  constexpr size_t kMaxListed = 10;
  const std::vector<std::string> nearest = NearestNames(op, kernels);
  if (!nearest.empty()) return Cat("; did you mean ", absl::StrJoin(nearest, " or "), "?");
  if (kernels.empty() || kernels.size() > kMaxListed) return "";
  return Cat("; they have ", absl::StrJoin(kernels, ", "));
}

}  // namespace

absl::Status CheckOpsExist(const SourceTree& tree, std::span<const std::string> ops) {
  std::set<std::string> kernels;
  std::set<std::string> mentioned;
  bool has_unnamed_kernel = false;
  for (const auto* files : {&tree.sources, &tree.headers}) {
    for (const SourceFile& file : *files) {
      kernels.insert(file.registrations.kernels.begin(), file.registrations.kernels.end());
      has_unnamed_kernel |= file.registrations.has_unnamed_kernel;
      for (const std::string& op : ops) {
        if (Mentions(file, op)) mentioned.insert(op);
      }
    }
  }
  for (const std::string& op : ops) {
    if (op.empty() || !std::ranges::all_of(op, IsWordCharacter)) {
      return InvalidArgument("--op takes an operator's name, not ", Quote(op));
    }
    if (kernels.contains(op) || (has_unnamed_kernel && mentioned.contains(op))) continue;
    return absl::NotFoundError(Cat("--op: the sources register no kernel for ", Quote(op),
                                   Advice(op, {kernels.begin(), kernels.end()})));
  }
  return absl::OkStatus();
}

bool IsForOtherOps(const SourceFile& file, std::span<const std::string> ops) {
  const Registrations& found = file.registrations;
  const bool registers = !found.prototypes.empty() || !found.shape_functions.empty() ||
                         !found.kernels.empty() || found.has_adapter;
  // A prototype CustX serves a kernel X.
  const auto is_mentioned = [&file](const std::string& op) {
    return Mentions(file, op) || Mentions(file, "Cust" + op);
  };
  return !ops.empty() && registers && !found.has_unnamed_kernel &&
         std::ranges::none_of(ops, is_mentioned);
}

}  // namespace opserve::cli
