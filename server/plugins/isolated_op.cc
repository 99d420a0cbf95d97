#include "server/plugins/isolated_op.h"

#include <algorithm>

#include "core/limits.h"
#include "core/text/text.h"

namespace opserve {
namespace {

bool IsName(const std::string& name) { return !name.empty() && Printable(name) == name; }

template <typename T>
bool IsWithin(T value, T least, T most) {
  return least <= value && value <= most;
}

bool IsPort(const Port& port) {
  return IsName(port.name) && IsWithin(port.kind, PortKind::kRequired, PortKind::kDynamic);
}

bool IsAttr(const AttrSpec& attr) {
  return IsName(attr.name) && static_cast<size_t>(attr.type) < std::variant_size_v<Attr> &&
         (!attr.default_value || TypeOf(*attr.default_value) == attr.type);
}

class IsolatedAdapter final : public Adapter {
 public:
  IsolatedAdapter(AdapterInfo info, std::shared_ptr<WorkerStock> stock)
      : info_(std::move(info)), stock_(std::move(stock)) {}

  const AdapterInfo& info() const override { return info_; }

  absl::StatusOr<Adaptation> Adapt(const ForeignNode& node, const Prototype& target,
                                   const Cancellation& cancellation) const override {
    OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, stock_->Lend(cancellation));
    return worker->Adapt({info_.origin, node, target}, cancellation);
  }

 private:
  const AdapterInfo info_;
  const std::shared_ptr<WorkerStock> stock_;
};

}  // namespace

bool IsWellFormed(const Prototype& prototype) {
  const OpInfo& info = prototype.info;
  return IsName(prototype.op_type) && std::ranges::all_of(prototype.inputs, IsPort) &&
         std::ranges::all_of(prototype.outputs, IsPort) &&
         std::ranges::all_of(prototype.attrs, IsAttr) && info.cost_per_element > 0 &&
         IsWithin<int64_t>(info.block_axis, -1, limits::kMaxRank) &&
         IsWithin(info.shape_source, ShapeSource::kUnstated, ShapeSource::kKernel);
}

absl::StatusOr<PluginContents> LoadIsolated(const std::shared_ptr<WorkerStock>& stock,
                                            WorkerPool* threads, const Cancellation& cancellation) {
  OPSERVE_ASSIGN_OR_RETURN(LoadReply loaded, stock->Open(cancellation));
  PluginContents contents = {{}, {}, std::move(loaded.remarks)};
  for (LoadedOp& op : loaded.ops) {
    if (!IsWellFormed(op.prototype)) {
      return Internal("the prototype of ", Quote(op.prototype.op_type), " is corrupt");
    }
    contents.ops.push_back(std::make_shared<IsolatedOp>(std::move(op), stock, threads));
  }
  for (const AdapterInfo& info : loaded.adapters) {
    contents.adapters.emplace(info.origin, std::make_shared<IsolatedAdapter>(info, stock));
  }
  return contents;
}

absl::StatusOr<std::shared_ptr<WorkerCall>> IsolatedOp::BeginInWorker(
    const Cancellation& cancellation) const {
  OPSERVE_ASSIGN_OR_RETURN(std::shared_ptr<Worker> worker, stock_->Lend(cancellation));
  return std::make_shared<WorkerCall>(*this, guesses_, *stock_, std::move(worker), cancellation);
}

}  // namespace opserve
