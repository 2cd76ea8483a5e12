#pragma once

#include <functional>

namespace plait::drivers {

/// Runs an action when the process exits, unless it is destroyed first or the process was forked
/// since. A driver finishes its queued work this way before the vendor's library, which was loaded
/// earlier, tears itself down beneath it. The action's errors are only logged.
class AtExit {
 public:
  explicit AtExit(std::function<void()> action);
  ~AtExit();
  AtExit(const AtExit&) = delete;
  AtExit& operator=(const AtExit&) = delete;

 private:
  static void run_all();

  std::function<void()> action_;
  unsigned fork_generation_;
};

}  // namespace plait::drivers
