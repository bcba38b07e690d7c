// Lets the rules of a feature apply in some places of a delegate, and not in others.
#pragma once

#include <map>
#include <set>
#include <string>

#include "passes/hooks.hpp"
#include "patterns/driver.hpp"

namespace rewrite {

/// A feature's rules are those whose `phase` line holds only with it.
class Switchboard {
 public:
  Switchboard(const Engine& engine, const std::set<std::string>& tried, const Switches& switches);

  /// It has each feature that is on anywhere.
  [[nodiscard]] const Engine& engine() const { return engine_; }
  /// Whether the rule may apply there. If so, it is taken to have.
  [[nodiscard]] bool admit(const Rule& rule, OriginId place);
  /// As `DelegateForm::applied`.
  [[nodiscard]] const std::map<std::string, Places>& applied() const { return applied_; }

 private:
  const Engine& usual_;
  const Switches& switches_;
  Engine engine_;
  std::multimap<const Rule*, std::string> features_of_;
  std::map<std::string, Places> applied_;
};

}  // namespace rewrite
