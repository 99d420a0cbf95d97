#include "server/model/named_models.h"

#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve {

absl::StatusOr<const ServedModel*> FindServed(const NamedModels& models, const std::string& name,
                                              int64_t version) {
  if (const auto found = models.find(name); found != models.end()) {
    const ModelVersions& versions = found->second;
    if (version == 0) return &NewestOf(versions);
    if (const auto named = versions.find(version); named != versions.end()) return &named->second;
    const auto number_of = [](std::string* out, const auto& each) { *out += Cat(each.first); };
    return absl::NotFoundError(Cat("graph ", Quote(name), " has no version ", version,
                                   "; it is served in ", absl::StrJoin(versions, ", ", number_of),
                                   ". In a repository, version_policy says which are"));
  }
  std::vector<std::string> names;
  for (const auto& entry : models) names.push_back(entry.first);
  const std::vector<std::string> nearest = NearestNames(name, names);
  std::string advice =
      names.empty() ? "; none is loaded, see --graphs, --model and --model-repository" : "";
  if (!nearest.empty()) {
    advice = Cat("; did you mean ", Printable(absl::StrJoin(nearest, ", ")), "?");
  }
  return absl::NotFoundError(Cat("there is no graph ", Quote(name), advice));
}

}  // namespace opserve
