#include "server/service/resident_tensors.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/engine/call_memory.h"
#include "server/model/limits.h"

namespace opserve {
namespace {

absl::Status NoSuchResident(const std::string& name) {
  return absl::FailedPreconditionError(
      Cat("there is no resident tensor ", Quote(name),
          "; it was never put, or has gone, or lives in another replica"));
}

absl::Status Overtaken(const std::string& name) {
  return absl::AbortedError(Cat("resident tensor ", Quote(name),
                                " was replaced or deleted while this call was updating it; "
                                "nothing was kept, so the call may be made again"));
}

}  // namespace

ResidentTensor ResidentTensors::Entry::Describe(Clock::time_point now) const {
  ResidentTensor item = {tensor, tensor.data.size()};
  item.description.data = {};
  if (expiry != Clock::time_point::max()) {
    item.expires_in = std::chrono::ceil<std::chrono::milliseconds>(expiry - now);
  }
  return item;
}

absl::Status ResidentTensors::CheckName(const std::string& name) {
  if (!name.empty() && name.size() <= limits::kMaxNameBytes) return absl::OkStatus();
  return InvalidArgument("a resident tensor's name must have 1 to ", limits::kMaxNameBytes,
                         " bytes, not ", name.size());
}

absl::Status ResidentTensors::CheckKeep(const KeptOutputs& keep,
                                        std::span<const std::string> outputs) {
  for (const auto& [output, name] : keep.names) {
    OPSERVE_RETURN_IF_ERROR(CheckName(name));
    if (std::ranges::find(outputs, output) != outputs.end()) continue;
    constexpr size_t kLongestList = 300;
    return InvalidArgument("`keep` names ", Quote(output), ", but the outputs are ",
                           Printable(absl::StrJoin(outputs, ", "), kLongestList));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ResidentTensors::Find(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end() || found->second.expiry <= Clock::now()) return NoSuchResident(name);
  return found->second.tensor;
}

absl::Status ResidentTensors::Fill(std::string_view kind, const LateValues& late,
                                   std::span<Tensor> tensors) const {
  for (const auto& [index, name, format] : late.residents()) {
    Tensor& tensor = tensors[index];
    absl::StatusOr<Tensor> found = Find(name);
    if (!found.ok()) return WithContext(Cite(kind, tensor.name, index), found.status());
    found->name = std::move(tensor.name);
    found->format = format.value_or(found->format);
    tensor = *std::move(found);
  }
  return absl::OkStatus();
}

uint64_t ResidentTensors::VersionOf(const std::string& name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? 0 : found->second.version;
}

ResidentTensors::Versions ResidentTensors::VersionsOf(const std::set<std::string>& names) const {
  Versions versions;
  const std::lock_guard lock(mutex_);
  for (const std::string& name : names) versions[name] = VersionOf(name);
  return versions;
}

absl::Status ResidentTensors::Put(std::vector<Tensor> tensors, Lifetime lifetime,
                                  const Versions& read) {
  std::set<std::string> names;
  for (const Tensor& tensor : tensors) {
    OPSERVE_RETURN_IF_ERROR(CheckName(tensor.name));
    OPSERVE_RETURN_IF_ERROR(WithContext(Cat("tensor ", Quote(tensor.name)), CheckTensor(tensor)));
    if (!names.insert(tensor.name).second) {
      return InvalidArgument("two tensors would be resident as ", Quote(tensor.name));
    }
  }
  const Clock::time_point expiry = lifetime ? Clock::now() + *lifetime : Clock::time_point::max();
  const std::lock_guard lock(mutex_);
  for (const auto& [name, version] : read) {
    if (VersionOf(name) != version) return Overtaken(name);
  }
  std::erase_if(names, [&](const std::string& name) { return entries_.contains(name); });
  if (entries_.size() + names.size() > limits::kMaxResidentTensors) {
    return ResourceExhausted("the server has the limit of ", limits::kMaxResidentTensors,
                             " resident tensors; delete some");
  }
  for (Tensor& tensor : tensors) {
    Entry& entry = entries_[tensor.name];
    entry = {std::move(tensor), expiry, ++last_version_};
  }
  return absl::OkStatus();
}

absl::Status ResidentTensors::Keep(const KeptOutputs& keep, const Versions& read,
                                   std::vector<Tensor>& outputs, Allocator& allocator,
                                   Parallel& pool) {
  std::vector<std::string> names(outputs.size());
  std::ranges::transform(outputs, names.begin(), &Tensor::name);
  OPSERVE_RETURN_IF_ERROR(CheckKeep(keep, names));
  std::vector<Tensor> kept;
  for (const auto& [output_name, name] : keep.names) {
    const auto output = std::ranges::find(outputs, output_name, &Tensor::name);
    // An output may be a small part of its buffer, or lie in a plugin worker's memory.
    OPSERVE_RETURN_IF_ERROR(MoveData(*output, allocator, pool));
    kept.push_back(*output);
    kept.back().name = name;
    output->data = {};
  }
  return Put(std::move(kept), keep.expires_in, read);
}

absl::StatusOr<ResidentTensor> ResidentTensors::PutRows(const Tensor& rows,
                                                        std::optional<uint64_t> first_row,
                                                        Allocator& allocator, Parallel& pool) {
  const std::string cited = Cat("resident tensor ", Quote(rows.name));
  OPSERVE_RETURN_IF_ERROR(WithContext(cited, CheckTensor(rows)));
  const Clock::time_point now = Clock::now();
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(rows.name);
  if (found == entries_.end() || found->second.expiry <= now) return NoSuchResident(rows.name);
  Entry* entry = &found->second;
  const absl::StatusOr<size_t> offset = RowStore::OffsetOf(entry->tensor, rows, first_row);
  if (!offset.ok()) return WithContext(cited, offset.status());

  if (!first_row || !entry->store.OverwriteIfUnread(entry->tensor.data, *offset, rows.data)) {
    // The entry may go meanwhile.
    RowStore store = std::exchange(entry->store, {});
    const Buffer before = entry->tensor.data;
    const uint64_t version = entry->version;
    lock.unlock();
    absl::StatusOr<Buffer> after = store.Write(before, *offset, rows.data, allocator, pool);
    lock.lock();
    if (VersionOf(rows.name) != version) return Overtaken(rows.name);
    entry = &entries_.at(rows.name);
    entry->store = std::move(store);
    if (!after.ok()) return WithContext(cited, after.status());
    entry->tensor.data = *std::move(after);
    if (!first_row) entry->tensor.shape[0] += rows.shape[0];
  }
  entry->version = ++last_version_;
  entry->written = Clock::now();
  return entry->Describe(now);
}

absl::Status ResidentTensors::Delete(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.extract(name);
  return entry && entry.mapped().expiry > Clock::now() ? absl::OkStatus() : NoSuchResident(name);
}

bool ResidentTensors::Witness(const TensorChanges& changes) {
  bool deleted_any = false;
  // So that no call finds a tensor once the log has its change.
  const std::lock_guard lock(mutex_);
  for (const auto& [name, change] : changes_.Witness(changes)) {
    const auto found = entries_.find(name);
    if (found == entries_.end() || found->second.written >= change.time) continue;
    deleted_any |= found->second.expiry > Clock::now();
    entries_.erase(found);
  }
  return deleted_any;
}

void ResidentTensors::NoteTurn(uint64_t turn) {
  const std::lock_guard lock(mutex_);
  if (turn <= turn_) return;
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.written >= turn_start_; });
  turn_ = turn;
  turn_start_ = Clock::now();
}

std::vector<ResidentTensor> ResidentTensors::List() const {
  std::vector<ResidentTensor> list;
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex_);
  for (const auto& [name, entry] : entries_) {
    if (entry.expiry > now) list.push_back(entry.Describe(now));
  }
  return list;
}

void ResidentTensors::DropExpired() {
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [now](const auto& entry) { return entry.second.expiry <= now; });
  for (auto& [name, entry] : entries_) entry.store.ReleaseIdle(now);
}

}  // namespace opserve
