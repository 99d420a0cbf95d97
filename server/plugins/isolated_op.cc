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

}  // namespace

bool IsWellFormed(const Prototype& prototype) {
  const OpInfo& info = prototype.info;
  return IsName(prototype.op_type) && std::ranges::all_of(prototype.inputs, IsPort) &&
         std::ranges::all_of(prototype.outputs, IsPort) &&
         std::ranges::all_of(prototype.attrs, IsAttr) && info.cost_per_element > 0 &&
         IsWithin<int64_t>(info.block_axis, -1, limits::kMaxRank) &&
         IsWithin(info.shape_source, ShapeSource::kUnstated, ShapeSource::kKernel);
}

absl::StatusOr<IsolatedOp::List> IsolatedOp::Load(const std::shared_ptr<WorkerStock>& stock,
                                                  WorkerPool* threads,
                                                  const Cancellation& cancellation) {
  OPSERVE_ASSIGN_OR_RETURN(std::vector<LoadedOp> loaded, stock->Open(cancellation));
  List ops;
  for (LoadedOp& op : loaded) {
    if (!IsWellFormed(op.prototype)) {
      return Internal("the prototype of ", Quote(op.prototype.op_type), " is corrupt");
    }
    ops.push_back(std::make_shared<IsolatedOp>(std::move(op), stock, threads));
  }
  return ops;
}

absl::StatusOr<std::shared_ptr<WorkerCall>> IsolatedOp::BeginInWorker(
    const Cancellation& cancellation) const {
  OPSERVE_ASSIGN_OR_RETURN(std::shared_ptr<Worker> worker, stock_->Lend(cancellation));
  return std::make_shared<WorkerCall>(*stock_, std::move(worker), cancellation);
}

}  // namespace opserve
