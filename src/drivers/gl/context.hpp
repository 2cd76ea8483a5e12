#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "drivers/gl/api.hpp"
#include "plait/function_ref.hpp"

namespace plait::drivers::gl {

/// A GL context on a thread of its own. A context belongs to one thread at a time and displaces any
/// other there, so this lets every thread use the device and leaves the application's contexts
/// alone. Work runs in the order in which it is given.
class Context {
 public:
  using Task = std::function<void(const Api&)>;

  /// Throws `BackendUnavailable`.
  Context(EglDevice device, Flavour flavour);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Waits for `task`, and throws what it throws.
  void call(FunctionRef<void(const Api&)> task);
  /// Returns at once. Nobody could handle an error of `task`, so one loses the device.
  void post(Task task);
  /// Posts the release of an object, unless the context can no longer be used.
  void discard(Task task) noexcept;
  /// Waits until the GPU has finished. From then on the context is current only while it works:
  /// NVIDIA's exit handler crashes on imported memory in a context that another thread holds.
  void prepare_to_exit();

 private:
  void serve(EglContext& context, const Api& api);
  void lose_on_error(FunctionRef<void()> work);

  Flavour flavour_;
  unsigned fork_generation_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_room_;
  std::condition_variable is_idle_;
  std::vector<Task> waiting_;
  std::exception_ptr lost_;
  bool is_busy_ = false;
  bool is_exiting_ = false;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace plait::drivers::gl
