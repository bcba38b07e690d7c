#include "cli/progress_line.hpp"

#include <memory>

namespace rewrite {
namespace {

/// It needs nothing of a terminal but the carriage return.
class ProgressLine {
 public:
  explicit ProgressLine(const Console& console) : console_(console) {}

  void hear(std::string_view task, std::size_t done, std::size_t total) {
    if (done == 0) tasks_.push_back({task});
    tasks_.back().percent = done * 100 / total;
    if (done == total) tasks_.pop_back();
    show(describe());
  }

  void print_above(std::string_view text) {
    show("");
    console_.err(text);
    show(describe());
  }

 private:
  struct Task {
    std::string_view name;
    std::size_t percent = 0;
  };

  [[nodiscard]] std::string describe() const {
    // A line that wraps can't be written over.
    constexpr std::size_t kColumns = 79;
    constexpr std::size_t kBarWidth = 20;
    if (tasks_.empty()) return "";
    std::string text;
    for (const Task& task : std::span(tasks_).first(tasks_.size() - 1))
      text += fmt::format("{} {}%, ", task.name, task.percent);
    const Task& innermost = tasks_.back();
    text += fmt::format("{} [{:<{}}] {}%", innermost.name, std::string(innermost.percent * kBarWidth / 100, '#'),
                        kBarWidth, innermost.percent);
    return text.substr(0, kColumns);
  }

  void show(std::string text) {
    if (text == shown_) return;
    console_.err(fmt::format("\r{:<{}}\r", text, shown_.size()));
    shown_ = std::move(text);
  }

  const Console& console_;
  std::vector<Task> tasks_;  ///< each a part of the one before it
  std::string shown_;
};

}  // namespace

Listener listener_for(const Console& console) {
  const auto line = std::make_shared<ProgressLine>(console);
  Listener listener{[line](const Diagnostic& warning) { line->print_above(warning.render()); },
                    [line](std::string_view note) { line->print_above(fmt::format("note: {}\n", printable(note))); }};
  if (console.err_is_terminal) listener.progress = std::bind_front(&ProgressLine::hear, line);
  return listener;
}

}  // namespace rewrite
