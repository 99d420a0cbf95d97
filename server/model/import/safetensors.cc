#include "server/model/import/safetensors.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "core/files/safetensors_dtypes.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

constexpr size_t kLengthBytes = 8;
constexpr size_t kMostHeaderBytes = size_t{16} << 20;

struct StoredTensor {
  std::string name;
  std::string dtype;
  Dims shape;
  size_t begin;  // Both within the data.
  size_t end;
};

absl::StatusOr<Dims> CountsIn(const nlohmann::json& entry, const char* key) {
  const auto list = entry.find(key);
  const auto is_count = [](const nlohmann::json& item) {
    return item.is_number_unsigned() && std::in_range<int64_t>(item.get<uint64_t>());
  };
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_count)) {
    return InvalidArgument("\"", key, "\" is not a list of whole numbers");
  }
  Dims counts;
  for (const nlohmann::json& item : *list) counts.push_back(item.get<int64_t>());
  return counts;
}

absl::StatusOr<StoredTensor> ParseEntry(const std::string& name, const nlohmann::json& entry) {
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string()) return InvalidArgument("it has no \"dtype\"");
  OPSERVE_ASSIGN_OR_RETURN(const Dims shape, CountsIn(entry, "shape"));
  OPSERVE_ASSIGN_OR_RETURN(const Dims offsets, CountsIn(entry, "data_offsets"));
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    return InvalidArgument("\"data_offsets\" is not a beginning and an end");
  }
  return StoredTensor{name, dtype->get<std::string>(), shape, static_cast<size_t>(offsets[0]),
                      static_cast<size_t>(offsets[1])};
}

absl::StatusOr<std::vector<StoredTensor>> ParseEntries(std::string_view header) {
  using Event = nlohmann::json::parse_event_t;
  absl::Status flaw;
  std::set<std::string> names;
  const auto watch = [&](int depth, Event event, const nlohmann::json& value) {
    constexpr int kDeepest = 3;
    if (depth > kDeepest) flaw.Update(InvalidArgument("its header nests too deeply"));
    if (depth == 1 && event == Event::key && !names.insert(value.get<std::string>()).second) {
      flaw.Update(InvalidArgument("its header repeats ", Quote(value.get<std::string>())));
    }
    return false;  // Keeping values here takes the library quadratic time.
  };
  std::ignore = nlohmann::json::parse(header, watch, /*allow_exceptions=*/false);
  OPSERVE_RETURN_IF_ERROR(flaw);
  const auto entries = nlohmann::json::parse(header, nullptr, /*allow_exceptions=*/false);
  if (!entries.is_object()) return InvalidArgument("its header is not a JSON object");
  std::vector<StoredTensor> tensors;
  for (const auto& [name, entry] : entries.items()) {
    if (name == "__metadata__") continue;
    absl::StatusOr<StoredTensor> tensor = ParseEntry(name, entry);
    if (!tensor.ok()) return WithContext(Cat("tensor ", Quote(name)), tensor.status());
    tensors.push_back(*std::move(tensor));
  }
  return tensors;
}

// The format allows no gap and no overlap, so a file's tensors take no more memory than it does.
absl::Status CheckCoverage(std::vector<StoredTensor>& tensors, size_t data_bytes) {
  std::ranges::sort(tensors, {},
                    [](const StoredTensor& each) { return std::pair(each.begin, each.end); });
  size_t covered = 0;
  for (const StoredTensor& tensor : tensors) {
    if (tensor.begin != covered) {
      return InvalidArgument("tensor ", Quote(tensor.name), " begins at byte ", tensor.begin,
                             " of the data, but the one before ends at ", covered);
    }
    covered = tensor.end;
  }
  if (covered == data_bytes) return absl::OkStatus();
  return InvalidArgument("its tensors take ", covered, " bytes, but it has ", data_bytes,
                         covered > data_bytes ? "; it may be truncated" : "");
}

absl::StatusOr<Tensor> ReadStored(const StoredTensor& stored, size_t data_start, FileReader read,
                                  Allocator& allocator) {
  const auto* const known = std::ranges::find_if(
      kSafetensorsDTypes, [&](const auto& entry) { return entry.first == stored.dtype; });
  if (known == kSafetensorsDTypes.end()) {
    return InvalidArgument("opserve does not have the dtype ", Quote(stored.dtype));
  }
  Tensor tensor = {stored.name, known->second, stored.shape};
  OPSERVE_ASSIGN_OR_RETURN(const size_t bytes, ByteSize(tensor.dtype, tensor.shape));
  if (bytes != stored.end - stored.begin) {
    return InvalidArgument(TypeAndShape(tensor), " takes ", bytes, " bytes, but it has ",
                           stored.end - stored.begin);
  }
  OPSERVE_ASSIGN_OR_RETURN(tensor.data, allocator.Allocate(bytes));
  OPSERVE_RETURN_IF_ERROR(read(data_start + stored.begin, tensor.data));
  return tensor;
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> ReadSafetensors(
    size_t size, FileReader read, absl::FunctionRef<bool(const std::string& name)> is_wanted,
    Allocator& allocator) {
  if (size < kLengthBytes) return InvalidArgument("it is too short for a .safetensors file");
  OPSERVE_ASSIGN_OR_RETURN(const Buffer length_bytes, allocator.Allocate(kLengthBytes));
  OPSERVE_RETURN_IF_ERROR(read(0, length_bytes));
  const uint64_t length = length_bytes.As<uint64_t>()[0];
  if (length > std::min(size - kLengthBytes, kMostHeaderBytes)) {
    return InvalidArgument("it is no .safetensors file, or is truncated: its header would have ",
                           length, " bytes");
  }
  OPSERVE_ASSIGN_OR_RETURN(const Buffer header, allocator.Allocate(length));
  OPSERVE_RETURN_IF_ERROR(read(kLengthBytes, header));
  OPSERVE_ASSIGN_OR_RETURN(std::vector<StoredTensor> entries,
                           ParseEntries({header.As<char>().data(), header.size()}));
  const size_t data_start = kLengthBytes + length;
  OPSERVE_RETURN_IF_ERROR(CheckCoverage(entries, size - data_start));

  std::vector<Tensor> tensors;
  for (const StoredTensor& stored : entries) {
    if (!is_wanted(stored.name)) continue;
    absl::StatusOr<Tensor> tensor = ReadStored(stored, data_start, read, allocator);
    if (!tensor.ok()) return WithContext(Cat("tensor ", Quote(stored.name)), tensor.status());
    tensors.push_back(*std::move(tensor));
  }
  return tensors;
}

}  // namespace opserve
