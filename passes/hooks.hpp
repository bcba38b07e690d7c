// Where the pipeline lets a backend have its say on a delegate.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "targets/target.hpp"

namespace rewrite {

/// What a delegate is given when the model runs on a real sample; nothing if that is not known.
using RealInputs = std::function<std::vector<Tensor>()>;

/// Given a lowered delegate and the features that it is made with, names further features. Each is set for one more run
/// of `cleanup`, before layout.
using EarlyCleanups = std::function<std::vector<std::string>(Graph&, const Target&, const Capabilities&)>;

/// Some of the user's ops, for what they have become.
using Places = std::set<OriginId>;

/// Removes a feature if the target has it, and adds it if not.
struct Switch {
  std::string feature;
  Places places;  ///< if there are none, it holds for the whole delegate
};
using Switches = std::vector<Switch>;

/// What the last phases make of a delegate if some features are switched.
struct DelegateForm {
  Graph graph;
  Switches switches;
  /// For each feature that the target `tries`, where the rules that it turns on were applied.
  std::map<std::string, Places> applied;
};

/// Gives a graph with the same inputs, outputs and meaning, or nothing if the target can't take that form.
using FormMaker = std::function<std::optional<DelegateForm>(const Switches&)>;
/// May replace the delegate's graph by another form, before its payload is built.
using FormChooser = std::function<void(Delegate&, const RealInputs&, const FormMaker&)>;

/// Fills in the delegate's payload, or says why there is none that is right.
using PayloadBuilder = std::function<std::optional<Rejection>(Delegate&, const RealInputs&)>;

}  // namespace rewrite
