#include "ir/support/os/signals.hpp"

#include <atomic>
#include <csignal>
#include <mutex>

#include "ir/support/os/system.hpp"

namespace rewrite {
namespace {

std::atomic<int> pending_signal{0};
std::mutex deferral_mutex;
int deferrals = 0;

}  // namespace

void require_not_interrupted() {
  if (pending_signal != 0) throw error("interrupted");
}

DeferredSignals::DeferredSignals() {
  const std::scoped_lock lock(deferral_mutex);
  require_not_interrupted();
  if (deferrals++ == 0) os::divert_stop_signals([](int signal) { pending_signal = signal; });
}

DeferredSignals::~DeferredSignals() {
  const std::scoped_lock lock(deferral_mutex);
  if (--deferrals > 0) return;
  os::restore_stop_signals();
  if (const int signal = pending_signal.exchange(0)) std::raise(signal);
}

}  // namespace rewrite
