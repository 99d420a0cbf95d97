// The buffer pool, the worker pool and the machine's limits.
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <latch>
#include <map>
#include <random>

#include "core/exec/buffer_pool.h"
#include "core/exec/machine.h"
#include "core/exec/worker_pool.h"
#include "core/status.h"
#include "tests/support/status_matchers.h"

namespace opserve::testing {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr auto kExhausted = absl::StatusCode::kResourceExhausted;

TEST(BufferPool, GivesAlignedMemoryAndReusesIt) {
  BufferPool pool;
  for (const size_t size : {size_t{0}, size_t{1}, size_t{513}, size_t{70000}, 3 * kMiB}) {
    const std::byte* first = Must(pool.Allocate(size)).data();
    const Buffer second = Must(pool.Allocate(size));
    EXPECT_NE(first, nullptr);
    EXPECT_EQ(second.data(), first);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(first) % Buffer::kAlignment, 0);
    EXPECT_LE(pool.usage().in_use, std::max<size_t>(512, size + (size / 8)));
    std::fill_n(second.data(), size, std::byte{1});
  }
}

TEST(BufferPool, RefusesPastTheLimitAndRecovers) {
  BufferPool pool(4 * kMiB);
  EXPECT_THAT(pool.Allocate(SIZE_MAX), FailsWith(kExhausted, "above the memory limit of 4 MiB"));
  EXPECT_THAT(BufferPool(1000 << 10).Allocate(990 << 10),
              FailsWith(kExhausted, "needs 1 MiB, above"));
  Buffer held = Must(pool.Allocate(3 * kMiB)).Slice(5, 1);
  EXPECT_THAT(pool.Allocate(2 * kMiB), FailsWith(kExhausted, "needs 2 MiB, but 3 MiB"));
  held = {};
  EXPECT_THAT(pool.Allocate(4 * kMiB), IsOk());
  EXPECT_EQ(pool.usage().in_use, 0);
}

TEST(BufferPool, CachedAndUsedStayWithinTheLimitUnderThreads) {
  BufferPool pool(2 * kMiB);
  WorkerPool(4).ParallelFor(8, [&](int64_t seed) {
    std::mt19937 random(seed);
    std::vector<Buffer> held(4);
    for (int i = 0; i < 500; ++i) {
      held[random() % held.size()] =
          pool.Allocate(random() % (kMiB >> (i % 12))).value_or(Buffer());
      const BufferPool::Usage usage = pool.usage();
      ASSERT_LE(usage.in_use + usage.cached, usage.limit);
    }
  });
  EXPECT_EQ(pool.usage().in_use, 0);
}

TEST(BufferPool, TrimsAllThatIsNotInUse) {
  BufferPool pool;
  const Buffer kept = Must(pool.Allocate(1 << 20));
  Must(pool.Allocate(1 << 21));
  EXPECT_EQ(pool.usage().cached, 1 << 21);
  pool.Trim();
  EXPECT_EQ(pool.usage().cached, 0);
  EXPECT_EQ(pool.usage().in_use, kept.size());
}

TEST(BufferPool, ReleasesOnlyWhatLayIdle) {
  BufferPool pool;
  EXPECT_THAT(pool.Allocate(kMiB), IsOk());
  EXPECT_THAT(pool.Allocate(2 * kMiB), IsOk());
  pool.ReleaseIdle();
  EXPECT_EQ(pool.usage().cached, 3 * kMiB);
  EXPECT_THAT(pool.Allocate(kMiB), IsOk());
  pool.ReleaseIdle();
  EXPECT_EQ(pool.usage().cached, kMiB);
}

TEST(BufferPool, BuffersOutliveIt) {
  const Buffer buffer = Must(BufferPool().Allocate(kMiB));
  buffer.data()[kMiB - 1] = std::byte{7};
  EXPECT_EQ(buffer.data()[kMiB - 1], std::byte{7});
}

TEST(WorkerPool, NestedLoopsRunEveryBlockOnce) {
  for (const int threads : {1, 2, 7}) {
    WorkerPool pool(threads);
    std::vector<int> visits(size_t{20} * 20 * 5);
    pool.ParallelFor(20, [&](int64_t i) {
      pool.ParallelFor(20, [&](int64_t j) {
        pool.ParallelFor(5, [&](int64_t k) { ++visits[(((i * 20) + j) * 5) + k]; });
      });
    });
    EXPECT_THAT(visits, ::testing::Each(1));
  }
}

TEST(WorkerPool, CallerAndHelpersRunTogetherAlsoFromATask) {
  WorkerPool pool(3);
  const auto meet = [&] {
    std::latch all_here(3);
    std::vector<std::thread::id> ids(3);
    pool.ParallelFor(3, [&](int64_t i) {
      ids[i] = std::this_thread::get_id();
      all_here.arrive_and_wait();
    });
    EXPECT_THAT(ids, ::testing::Contains(std::this_thread::get_id()));
  };
  meet();
  std::promise<void> met;
  pool.Post(1, [&] {
    meet();
    met.set_value();
  });
  met.get_future().wait();
}

TEST(WorkerPool, OneBlockRunsInline) {
  WorkerPool(4).ParallelFor(1, [caller = std::this_thread::get_id()](int64_t) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
  });
}

TEST(WorkerPool, RethrowsAndGoesOn) {
  WorkerPool pool(3);
  EXPECT_THROW(pool.ParallelFor(100, [](int64_t) { throw std::range_error("no"); }),
               std::range_error);
  std::atomic<int> count = 0;
  pool.ParallelFor(100, [&](int64_t) { ++count; });
  EXPECT_EQ(count, 100);
}

TEST(WorkerPool, LongTasksThatNeverYieldDoNotStarveShortOrCancelledOnes) {
  std::latch release(1);
  std::latch both_running(2);
  std::atomic<int> started = 0;
  {
    WorkerPool pool(2);
    for (int i = 0; i < 5; ++i) {
      pool.Post(int64_t{1} << 40, [&] {
        if (++started <= 2) both_running.count_down();
        release.wait();
      });
    }
    both_running.wait();
    std::promise<int> started_meanwhile;
    pool.Post(1, [&] { started_meanwhile.set_value(started); });
    EXPECT_EQ(started_meanwhile.get_future().get(), 2);
    EXPECT_EQ(pool.load().queued, 3);

    Cancellation cancellation;
    pool.Post(int64_t{1} << 40, [&] { release.count_down(); }, &cancellation);
    pool.HurryCancelledTasks();
    EXPECT_EQ(pool.load().queued, 4);
    cancellation.Cancel();
    pool.HurryCancelledTasks();
    release.wait();
  }
  EXPECT_EQ(started, 5);
}

TEST(WorkerPool, AStalledLaneAdmitsItsShortestTask) {
  constexpr int64_t kLong = int64_t{1} << 40;
  std::latch running(1);
  std::latch release(1);
  std::promise<size_t> queued_meanwhile;
  WorkerPool pool(1);
  pool.Post(kLong, [&] {
    running.count_down();
    release.wait();
  });
  running.wait();
  pool.Post(kLong, [&] { release.wait(); });
  pool.Post(kLong / 2, [&] { queued_meanwhile.set_value(pool.load().queued); });
  const Clock::time_point now = Clock::now();
  pool.RelieveStalledLanes(now);
  EXPECT_EQ(pool.load().queued, 2);
  pool.RelieveStalledLanes(now + std::chrono::seconds(1));
  EXPECT_EQ(queued_meanwhile.get_future().get(), 1);
  release.count_down();
}

TEST(WorkerPool, FinishesTasksOfMixedSizesThatLoop) {
  constexpr int kTasks = 2000;
  std::atomic<int> blocks = 0;
  std::latch done(kTasks);
  WorkerPool pool(3);
  for (int i = 0; i < kTasks; ++i) {
    pool.Post(int64_t{1} << (i * 7 % 32), [&] {
      pool.ParallelFor(4, [&](int64_t) { ++blocks; });
      done.count_down();
    });
  }
  done.wait();
  EXPECT_EQ(blocks, 4 * kTasks);
}

CgroupLimits LimitsWith(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = Cat(::testing::TempDir(), "opserve-cgroup-", getpid());
  for (const auto& [name, text] : files) {
    create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const CgroupLimits limits = ReadCgroupLimits(root);
  remove_all(root);
  return limits;
}

TEST(Machine, TakesTheTightestOfV2Ancestors) {
  const CgroupLimits limits = LimitsWith({{"proc/self/cgroup", "0::/pod/app\n"},
                                          {"sys/fs/cgroup/pod/cpu.max", "150000 100000\n"},
                                          {"sys/fs/cgroup/pod/memory.max", "4096\n"},
                                          {"sys/fs/cgroup/pod/app/cpu.max", "max 100000\n"},
                                          {"sys/fs/cgroup/pod/app/memory.max", "2048\n"}});
  EXPECT_EQ(limits.cpus, 1.5);
  EXPECT_EQ(limits.memory_bytes, 2048);
}

TEST(Machine, CountsTheLimitAtWhichItIsThrottled) {
  const CgroupLimits limits = LimitsWith({{"proc/self/cgroup", "0::/app\n"},
                                          {"sys/fs/cgroup/app/memory.max", "max\n"},
                                          {"sys/fs/cgroup/app/memory.high", "1024\n"}});
  EXPECT_EQ(limits.memory_bytes, 1024);
}

TEST(Machine, ReadsV1InAContainer) {
  const CgroupLimits limits =
      LimitsWith({{"proc/self/cgroup", "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n"},
                  {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                  {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
                  {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"}});
  EXPECT_EQ(limits.cpus, 0.5);
  EXPECT_EQ(limits.memory_bytes, std::nullopt);
}

TEST(Machine, FollowsAffinity) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(AvailableCpus(), 1);
  }).join();
}

}  // namespace
}  // namespace opserve::testing
