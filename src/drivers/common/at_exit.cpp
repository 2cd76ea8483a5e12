#include "drivers/common/at_exit.hpp"

#include <cstdlib>
#include <mutex>
#include <vector>

#include "base/environment.hpp"
#include "plait/error.hpp"

namespace plait::drivers {
namespace {

struct Pending {
  std::mutex mutex;
  std::vector<const AtExit*> actions;
};

Pending& pending() {
  static auto* const instance = new Pending;
  return *instance;
}

}  // namespace

AtExit::AtExit(std::function<void()> action)
    : action_(std::move(action)), fork_generation_(fork_generation()) {
  const std::lock_guard lock(pending().mutex);
  pending().actions.push_back(this);
  // Handlers run in the reverse of the order in which they were registered.
  std::atexit(run_all);
}

AtExit::~AtExit() {
  const std::lock_guard lock(pending().mutex);
  std::erase(pending().actions, this);
}

void AtExit::run_all() {
  const std::lock_guard lock(pending().mutex);
  for (const AtExit* each : pending().actions) {
    try {
      if (each->fork_generation_ == fork_generation()) each->action_();
    } catch (const Error& error) {
      log_line(error.what());
    }
  }
  pending().actions.clear();
}

}  // namespace plait::drivers
