// Where the pipeline lets a backend have its say on a delegate.
#pragma once

#include <functional>
#include <optional>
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

/// A form of a delegate is what the last phases make of it if some of the target's features are switched.
/// These are features to remove if the target has them, and to add if it doesn't.
using Switches = std::vector<std::string>;
/// Gives a graph with the same inputs, outputs and meaning, or nothing if the target can't take that form.
using FormMaker = std::function<std::optional<Graph>(const Switches&)>;
/// May replace the delegate's graph by another form, before its payload is built.
using FormChooser = std::function<void(Delegate&, const RealInputs&, const FormMaker&)>;

/// Fills in the delegate's payload, or says why there is none that is right.
using PayloadBuilder = std::function<std::optional<Rejection>(Delegate&, const RealInputs&)>;

}  // namespace rewrite
