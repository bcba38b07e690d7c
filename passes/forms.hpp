// Other forms of a delegate: what the last phases make of it if some of the target's features are switched.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/program.hpp"

namespace rewrite {

/// Features to remove if the target has them, and to add if it doesn't.
using Switches = std::vector<std::string>;
/// Gives a graph with the same inputs, outputs and meaning, or nothing if the target can't take that form.
using FormMaker = std::function<std::optional<Graph>(const Switches&)>;
/// May replace the delegate's graph by another form, before its payload is built.
using FormChooser = std::function<void(Delegate&, const FormMaker&)>;

}  // namespace rewrite
