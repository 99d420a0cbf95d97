#include "server/graph/plan_cache.h"

#include <algorithm>
#include <functional>
#include <type_traits>
#include <utility>
#include <variant>

#include "core/status.h"

namespace opserve {
namespace {

// Writes values so that no two lists of them give the same bytes.
class KeyWriter {
 public:
  template <typename T>
    requires std::is_trivially_copyable_v<T>
  void Add(const T& value) {
    key_.append(reinterpret_cast<const char*>(&value), sizeof(value));
  }

  void Add(const std::string& text) {
    Add(text.size());
    key_ += text;
  }

  void Add(const Buffer& bytes) {
    Add(bytes.size());
    if (bytes) key_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }

  void Add(const Tensor& tensor) {
    AddDescription(tensor);
    Add(tensor.data);
  }

  void Add(const GraphNode& node) {
    Add(node.name);
    Add(node.op_type);
    Add(node.inputs);
    Add(node.outputs);
    Add(node.attrs.size());
    for (const auto& [name, attr] : node.attrs) {
      Add(name);
      Add(attr.index());
      std::visit([this](const auto& value) { Add(value); }, attr);
    }
  }

  template <typename T>
  void Add(const std::vector<T>& items) {
    Add(items.size());
    for (const T& item : items) Add(item);
  }

  void AddDescription(const Tensor& tensor) {
    Add(tensor.name);
    Add(tensor.dtype);
    Add(tensor.format);
    Add(tensor.ranges);
    Add(tensor.shape.size());
    for (const int64_t dim : tensor.shape) Add(dim);
  }

  std::string Finish() && { return std::move(key_); }

 private:
  std::string key_;
};

std::string KeyOf(const Graph& graph, std::span<const Tensor> sources) {
  KeyWriter writer;
  writer.Add(graph.nodes);
  writer.Add(graph.outputs);
  for (const Tensor& source : sources) writer.AddDescription(source);
  return std::move(writer).Finish();
}

std::string ValuesRead(const Plan& plan, std::span<const Tensor> sources) {
  KeyWriter writer;
  for (const size_t source : plan.sources_read) writer.Add(sources[source].data);
  return std::move(writer).Finish();
}

// The key stands for the attributes, which the steps copy.
size_t BytesOf(const Plan& plan, const std::string& key) {
  size_t bytes = 2 * key.size() + plan.steps.size() * sizeof(Step);
  for (const Tensor& tensor : plan.tensors) {
    bytes += 2 * (sizeof(tensor) + tensor.name.size() + tensor.shape.size() * sizeof(DimRange));
  }
  for (const Step& step : plan.steps) {
    for (const size_t input : step.inputs) {
      bytes += 2 * (sizeof(Tensor) + plan.tensors[input].shape.size() * sizeof(int64_t));
    }
  }
  return bytes;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Plan>> PlanCache::Get(const Engine& engine, const Graph& graph,
                                                           std::span<const Tensor> sources,
                                                           const Cancellation& cancellation) {
  std::string key = KeyOf(graph, sources);
  const size_t hash = std::hash<std::string>()(key);
  {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.hash == hash && entry.key == key &&
             entry.values == ValuesRead(*entry.plan, sources);
    });
    if (found != entries_.end()) {
      ++hits_;
      entries_.splice(entries_.begin(), entries_, found);
      return found->plan;
    }
  }

  OPSERVE_ASSIGN_OR_RETURN(Plan made, MakePlan(engine, graph, sources, cancellation));
  auto plan = std::make_shared<const Plan>(std::move(made));
  std::string values = ValuesRead(*plan, sources);
  const size_t bytes = BytesOf(*plan, key) + values.size();
  std::list<Entry> evicted;  // Freed after the lock.
  const std::lock_guard lock(mutex_);
  if (bytes > kMostBytes) return plan;
  entries_.push_front({hash, std::move(key), std::move(values), plan, bytes});
  for (bytes_ += bytes; bytes_ > kMostBytes || entries_.size() > kMostPlans;) {
    bytes_ -= entries_.back().bytes;
    evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
  }
  return plan;
}

PlanCache::Usage PlanCache::usage() const {
  const std::lock_guard lock(mutex_);
  return {entries_.size(), bytes_, hits_};
}

}  // namespace opserve
