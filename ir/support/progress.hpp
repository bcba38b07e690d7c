// Telling how far long work has come.
#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <string_view>

namespace rewrite {

/// Hears of a task when it starts, with `done` at 0, after each step, and once with `done` at `total` when it ends. A
/// task that starts meanwhile is a part of it. It is called by one thread at a time, and may be empty.
using ProgressListener = std::function<void(std::string_view task, std::size_t done, std::size_t total)>;

/// One task, which ends when this goes out of scope. So a search may end early, or take more steps than it foresaw.
class Progress {
 public:
  Progress(ProgressListener listener, std::string_view task, std::size_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Any thread may call this.
  void step();

 private:
  ProgressListener listener_;
  std::string_view task_;
  std::size_t total_;
  std::size_t done_ = 0;
  std::mutex mutex_;
};

}  // namespace rewrite
