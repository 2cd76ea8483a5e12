#include "drivers/gl/context.hpp"

#include <future>
#include <optional>
#include <utility>

#include "base/environment.hpp"
#include "base/format.hpp"
#include "drivers/common/dispatch.hpp"

namespace plait::drivers::gl {
namespace {

/// Keeps a loop of launches from piling up work without bound.
constexpr std::size_t most_waiting_tasks = 1024;

}  // namespace

Context::Context(EglDevice device, Flavour flavour)
    : flavour_(flavour), fork_generation_(fork_generation()) {
  std::promise<void> start;
  std::future<void> started = start.get_future();
  thread_ = std::thread([this, device, start = std::move(start)]() mutable {
    std::optional<EglContext> current;
    std::optional<Api> api;
    try {
      current.emplace(device, flavour_);
      api.emplace(flavour_);
    } catch (const Error&) {
      return start.set_exception(std::current_exception());
    }
    start.set_value();
    serve(*current, *api);
  });
  try {
    started.get();
  } catch (const Error&) {
    thread_.join();
    throw;
  }
}

Context::~Context() {
  std::unique_lock lock(mutex_);
  is_stopping_ = true;
  lock.unlock();
  has_work_.notify_one();
  thread_.join();
}

void Context::lose_on_error(FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    const std::lock_guard lock(mutex_);
    if (!lost_) lost_ = std::make_exception_ptr(DeviceLost(error.what()));
  }
}

void Context::serve(EglContext& context, const Api& api) {
  std::vector<Task> batch;
  while (true) {
    std::unique_lock lock(mutex_);
    is_busy_ = false;
    is_idle_.notify_all();
    has_work_.wait(lock, [&] { return is_stopping_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    is_busy_ = true;
    const bool leaves = is_exiting_;
    batch.swap(waiting_);
    lock.unlock();
    has_room_.notify_all();
    lose_on_error([&] { context.enter(); });
    for (const Task& task : batch) lose_on_error([&] { task(api); });
    batch.clear();
    api.Flush();  // The GPU starts on what it has while this thread waits for more.
    if (leaves) context.leave();
  }
}

void Context::post(Task task) {
  refuse_after_fork(fork_generation_, to_string(flavour_));
  std::unique_lock lock(mutex_);
  if (lost_) std::rethrow_exception(lost_);
  has_room_.wait(lock, [&] { return waiting_.size() < most_waiting_tasks; });
  waiting_.push_back(std::move(task));
  has_work_.notify_one();
  // The driver may be torn down as soon as the caller returns.
  if (is_exiting_) is_idle_.wait(lock, [&] { return waiting_.empty() && !is_busy_; });
}

void Context::discard(Task task) noexcept {
  try {
    post(std::move(task));
  } catch (const Error& error) {
    log_line(error.what());  // The object went with its context.
  }
}

void Context::prepare_to_exit() {
  std::unique_lock lock(mutex_);
  is_exiting_ = true;
  lock.unlock();
  call([](const Api& gl) { gl.Finish(); });
}

void Context::call(FunctionRef<void(const Api&)> task) {
  const auto outcome = std::make_shared<std::promise<void>>();
  std::future<void> done = outcome->get_future();
  post([this, task, outcome](const Api& api) {
    try {
      if (lost_) std::rethrow_exception(lost_);  // Only this thread writes it.
      task(api);
      outcome->set_value();
    } catch (const DeviceLost&) {
      outcome->set_exception(std::current_exception());
      throw;
    } catch (...) {
      outcome->set_exception(std::current_exception());
    }
  });
  done.get();
}

}  // namespace plait::drivers::gl
