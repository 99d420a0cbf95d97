// What the public aicpu:: classes hide.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/fixed_array.h"
#include "core/exec/bound_call.h"
#include "core/exec/op_log_capture.h"
#include "cpu_context.h"
#include "kernels/kernel_host.h"

namespace aicpu {

// For state that lives in a context, which outlives the handles that kernels hold.
template <typename T>
std::shared_ptr<T> Unowned(T& state) {
  return {std::shared_ptr<void>(), &state};
}

struct TensorShape::Impl {
  opserve::Dims dims;
  Format format = FORMAT_ND;
  bool unknown_rank = false;
};

struct Tensor::Impl {
  explicit Impl(std::shared_ptr<TensorShape::Impl> shape_state) : shape(std::move(shape_state)) {}

  // Shows `tensor` to the kernel.
  void Assign(const opserve::Tensor& tensor);
  void SetBuffer(opserve::Buffer memory);

  TensorShape shape;
  DataType data_type = DT_UNDEFINED;
  void* data = nullptr;  // These two are what the kernel says; `buffer` is the truth.
  uint64_t size = 0;
  opserve::Buffer buffer;
  CpuKernelContext::Impl* output_of = nullptr;  // Null unless this is a context's output.
};

struct AttrValue::Impl {
  const opserve::Attr& value() const { return own_value ? *own_value : *shared_value; }

  const opserve::Attr* shared_value = nullptr;  // The call's, until a setter is used.
  std::optional<opserve::Attr> own_value;
  std::vector<Tensor> tensors;  // Copies of a tensor attribute's data.
};

// A tensor that owns its state and a copy of the data.
Tensor CopyTensor(const opserve::Tensor& tensor);

// What all blocks of one call share. Thread-safe.
class KernelRun {
 public:
  KernelRun(const opserve::BoundCall& bound, const opserve::KernelHost& lent)
      : call(bound), host(lent), log(bound.prototype->op_type) {}

  // Runs blocks on the pool until they are done or the call has failed, and says which.
  bool RunBlocks(int64_t count, absl::FunctionRef<void(int64_t)> block);

  // Whether the call has failed, which it does now if it was cancelled.
  bool ShouldStop();

  // Null, with the call failed, if the memory is refused.
  opserve::Buffer Allocate(std::string_view purpose, size_t bytes, opserve::Allocator& allocator,
                           std::byte fill);

  // Keeps the first failure, which outranks whatever the kernel then returns.
  void Fail(absl::Status status);
  bool failed() const { return failed_.load(std::memory_order_relaxed); }

  // REQUIRES: no block is running.
  const absl::Status& failure() const { return failure_; }
  int64_t most_blocks() const { return most_blocks_; }

  const opserve::BoundCall& call;
  const opserve::KernelHost& host;
  opserve::OpLogCapture log;

 private:
  std::mutex mutex_;
  absl::Status failure_;
  int64_t most_blocks_ = 1;
  std::atomic<bool> failed_ = false;
};

// One block's own view of the call, so that blocks which set shapes or attributes do not race.
class CpuKernelContext::Impl {
 public:
  struct TensorSlot {
    TensorSlot() = default;
    TensorSlot(const TensorSlot&) = delete;
    TensorSlot& operator=(const TensorSlot&) = delete;
    ~TensorSlot() = default;

    TensorShape::Impl shape;
    Tensor::Impl state{Unowned(shape)};
    Tensor handle{Unowned(state)};
  };

  struct AttrSlot {
    AttrSlot() = default;
    AttrSlot(const AttrSlot&) = delete;
    AttrSlot& operator=(const AttrSlot&) = delete;
    ~AttrSlot() = default;

    std::string_view name;
    AttrValue::Impl state;
    AttrValue handle{Unowned(state)};
  };

  Impl(KernelRun& shared, int64_t block_id);

  KernelRun& run;
  absl::FixedArray<TensorSlot, 4> inputs;
  absl::FixedArray<TensorSlot, 3> outputs;
  absl::FixedArray<AttrSlot, 6> attrs;  // May end in unnamed slots.
};

}  // namespace aicpu
