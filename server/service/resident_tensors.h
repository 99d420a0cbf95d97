#pragma once

#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/exec/cancellation.h"
#include "core/exec/late_values.h"
#include "core/exec/parallel.h"
#include "core/resident.h"
#include "server/service/change_log.h"
#include "server/service/row_store.h"

namespace opserve {

// A server's resident tensors. A call keeps the tensor that it found, unchanged, whatever then
// happens to the name. Thread-safe.
class ResidentTensors {
 public:
  // These two fail with InvalidArgument.
  static absl::Status CheckName(const std::string& name);
  static absl::Status CheckKeep(const KeptOutputs& keep, std::span<const std::string> outputs);

  // Fails with FailedPrecondition if there is none of that name.
  absl::StatusOr<Tensor> Find(const std::string& name) const;

  // Finds those of `tensors` that `late` names. A failure calls them `kind`.
  absl::Status Fill(std::string_view kind, const LateValues& late, std::span<Tensor> tensors) const;

  // By name. Each tensor that is put has a new one; 0 stands for none.
  using Versions = std::map<std::string, uint64_t>;
  Versions VersionsOf(const std::set<std::string>& names) const;

  // Adds or replaces all of the tensors, under their names, or none. Fails with Aborted if one of
  // those that they were computed from, `read`, has changed since.
  absl::Status Put(std::vector<Tensor> tensors, Lifetime lifetime, const Versions& read = {});

  // Puts copies of the outputs that `keep` names, and takes the data from those outputs.
  absl::Status Keep(const KeptOutputs& keep, const Versions& read, std::vector<Tensor>& outputs,
                    Allocator& allocator, Parallel& pool);

  // Replaces rows of the tensor that `rows` is named as, or else appends them. Fails as Put and
  // Find do. REQUIRES: one call at a time for each name.
  absl::StatusOr<ResidentTensor> PutRows(const Tensor& rows, std::optional<uint64_t> first_row,
                                         Allocator& allocator, Parallel& pool);

  absl::Status Delete(const std::string& name);

  // Logs the changes, deletes the tensors that are older, and says whether there were any.
  bool Witness(const TensorChanges& changes);

  // A proxy numbers its choices of a replica. With a later number, another replica may have taken
  // writes meanwhile, so what was written since this one's last turn began goes.
  void NoteTurn(uint64_t turn);

  ChangeLog& changes() { return changes_; }

  // Sorted by name.
  std::vector<ResidentTensor> List() const;

  // The other methods no longer see such tensors, but only this frees them, and idle second copies.
  void DropExpired();

 private:
  struct Entry {
    Tensor tensor;
    Clock::time_point expiry;
    uint64_t version = 0;
    Clock::time_point written = Clock::now();
    RowStore store = {};

    ResidentTensor Describe(Clock::time_point now) const;
  };

  // REQUIRES: `mutex_`.
  uint64_t VersionOf(const std::string& name) const;

  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  uint64_t last_version_ = 0;
  uint64_t turn_ = 0;
  Clock::time_point turn_start_ = Clock::time_point::max();
  ChangeLog changes_;
};

}  // namespace opserve
