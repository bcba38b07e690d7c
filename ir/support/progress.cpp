#include "ir/support/progress.hpp"

#include <algorithm>
#include <utility>

namespace rewrite {

Progress::Progress(ProgressListener listener, std::string_view task, std::size_t total)
    : listener_(std::move(listener)), task_(task), total_(std::max<std::size_t>(total, 1)) {
  if (listener_) listener_(task_, 0, total_);
}

Progress::~Progress() {
  if (listener_) listener_(task_, total_, total_);
}

void Progress::step() {
  const std::scoped_lock lock(mutex_);
  if (listener_ && done_ + 1 < total_) listener_(task_, ++done_, total_);
}

}  // namespace rewrite
