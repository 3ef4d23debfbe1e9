#include "base/tasks.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "base/read_meter.h"

namespace lakekey {
namespace {

// Lets steps through in task order. The thread that finds the head task's queue idle runs it.
class Sequencer {
 public:
  struct Abandoned {};

  explicit Sequencer(std::size_t buffer_bytes) : buffer_bytes_(buffer_bytes) {}

  void Add(std::size_t task, std::size_t bytes, std::function<void()> step) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] {
      return failed_task_ <= task || held_bytes_ < buffer_bytes_ || (task == head_ && !draining_);
    });
    if (failed_task_ <= task) throw Abandoned{};
    queues_[task].steps.emplace_back(bytes, std::move(step));
    held_bytes_ += bytes;
    Drain(lock);
  }

  void Finish(std::size_t task) {
    std::unique_lock lock(mutex_);
    queues_[task].finished = true;
    Drain(lock);
  }

  void Fail(std::size_t task) {
    const std::scoped_lock lock(mutex_);
    failed_task_ = std::min(failed_task_, task);
    changed_.notify_all();
  }

 private:
  struct Queue {
    std::deque<std::pair<std::size_t, std::function<void()>>> steps;
    bool finished = false;
  };

  // If a step throws, draining_ stays set, so nothing runs after it.
  void Drain(std::unique_lock<std::mutex>& lock) {
    if (draining_) return;
    draining_ = true;
    while (true) {
      Queue& queue = queues_[head_];
      if (!queue.steps.empty()) {
        auto [bytes, step] = std::move(queue.steps.front());
        queue.steps.pop_front();
        lock.unlock();
        try {
          std::exchange(step, nullptr)();
        } catch (...) {
          Fail(0);
          throw;
        }
        lock.lock();
        held_bytes_ -= bytes;
        changed_.notify_all();
      } else if (queue.finished) {
        queues_.erase(head_++);
      } else {
        break;
      }
    }
    draining_ = false;
    changed_.notify_all();
  }

  const std::size_t buffer_bytes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::size_t, Queue> queues_;
  std::size_t head_ = 0;
  std::size_t held_bytes_ = 0;
  std::size_t failed_task_ = SIZE_MAX;
  bool draining_ = false;
};

// Tasks allocate and free buffers for each batch, whose pages glibc would give back to the system
// each time. It keeps twice as much as the largest block that it has seen freed.
void KeepBuffersOfBatches() {
  constexpr std::size_t kBytes = 2 << 20;
  void* volatile block = std::malloc(kBytes);  // NOLINT(*-no-malloc)
  std::free(block);                            // NOLINT(*-no-malloc)
}

}  // namespace

void ParallelFor(const Context& context, std::size_t count,
                 const std::function<void(std::size_t, std::size_t)>& task) {
  static std::once_flag once;
  std::call_once(once, KeepBuffersOfBatches);
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::size_t failed_index = count;
  std::exception_ptr failure;
  const auto work = [&, meter = ReadMeter::current](std::size_t worker) {
    ReadMeter::current = meter;
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        task(index, worker);
        context.CheckCancelled();
      } catch (...) {
        next = count;
        const std::scoped_lock lock(mutex);
        if (index < failed_index) {
          failed_index = index;
          failure = std::current_exception();
        }
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    const std::size_t workers = std::min(count, static_cast<std::size_t>(context.threads()));
    for (std::size_t worker = 1; worker < workers; ++worker) helpers.emplace_back(work, worker);
    work(0);
  }
  if (failure) std::rethrow_exception(failure);
}

void OrderedFor(const Context& context, std::size_t count, std::size_t buffer_bytes,
                const std::function<void(std::size_t, const Emit&)>& task) {
  Sequencer sequencer(buffer_bytes);
  ParallelFor(context, count, [&](std::size_t index, std::size_t /*worker*/) {
    try {
      task(index, [&](std::size_t bytes, std::function<void()> step) {
        sequencer.Add(index, bytes, std::move(step));
      });
      sequencer.Finish(index);
    } catch (const Sequencer::Abandoned&) {
      return;  // Another task failed, and its error is the one to report.
    } catch (...) {
      sequencer.Fail(index);
      throw;
    }
  });
}

}  // namespace lakekey
