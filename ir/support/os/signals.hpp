// Putting off an interruption until drafts, temporary folders and child processes are gone.
#pragma once

namespace rewrite {

/// While one exists, Ctrl-C and the like only make `require_not_interrupted` throw. The signal is raised
/// again when the last one goes, so whatever was made inside its lifetime has been cleaned up by then.
class DeferredSignals {
 public:
  DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals();
};

void require_not_interrupted();

}  // namespace rewrite
