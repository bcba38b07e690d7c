#include "ir/support/os/signals.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

#include "ir/support/diagnostic.hpp"

namespace rewrite {
namespace {

constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGHUP};

std::atomic<int> pending_signal{0};
std::mutex deferral_mutex;
int deferrals = 0;
std::array<struct sigaction, kStopSignals.size()> former_actions;

}  // namespace

void require_not_interrupted() {
  if (pending_signal != 0) throw error("interrupted");
}

DeferredSignals::DeferredSignals() {
  const std::scoped_lock lock(deferral_mutex);
  require_not_interrupted();
  if (deferrals++ > 0) return;
  struct sigaction defer{};
  defer.sa_handler = [](int signal) { pending_signal = signal; };
  defer.sa_flags = SA_RESTART;
  for (std::size_t i = 0; i < kStopSignals.size(); ++i) {
    ::sigaction(kStopSignals[i], nullptr, &former_actions[i]);
    if (former_actions[i].sa_handler != SIG_IGN) ::sigaction(kStopSignals[i], &defer, nullptr);
  }
}

DeferredSignals::~DeferredSignals() {
  const std::scoped_lock lock(deferral_mutex);
  if (--deferrals > 0) return;
  for (std::size_t i = 0; i < kStopSignals.size(); ++i) ::sigaction(kStopSignals[i], &former_actions[i], nullptr);
  if (const int signal = pending_signal.exchange(0)) std::raise(signal);
}

}  // namespace rewrite
