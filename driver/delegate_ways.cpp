#include "driver/delegate_ways.hpp"

#include <array>

#include "ir/support/words.hpp"
#include "passes/branch_order.hpp"

namespace rewrite {
namespace {

/// A tool may overshoot the size that it is given, and doesn't say so. Then it is asked again for that much less.
constexpr int kMostTries = 3;
constexpr int kMostTriesWithPatches = 4;
/// Each try with patches aims lower by one such part, since few plans pack without a gap.
constexpr std::int64_t kMarginsInRoom = 100;
/// A tool fills what it is given with buffers for weights, and then can't pack many small tensors so tightly.
/// So the leanest plan is offered only these shares of its size, until one is packed within it.
constexpr std::array kSharesForLeanest{0.9, 0.85};

}  // namespace

DelegateWays::DelegateWays(Delegate& delegate, PayloadMaker& payloads, const Target& target, const Library& library)
    : delegate_(delegate),
      payloads_(payloads),
      target_(target),
      engine_{library, target.capabilities},
      ways_(payloads.forms_of(delegate)) {
  if (first().costs) {
    for (const BuiltPayload* form : payloads.forms_of(delegate)) add(*form, {Aim::Goal::Size});
  }
  leanest_ = leanest_whole_ = least(ways_, own_ram);
}

const BuiltPayload* DelegateWays::add(const BuiltPayload& form, const Aim& aim) {
  const BuiltPayload& built = payloads_.vary(delegate_, form, aim);
  return built.rejection ? nullptr : ways_.emplace_back(&built);
}

BuiltPayload DelegateWays::form_with(Graph graph) const {
  const BuiltPayload& like = *leanest_whole_;
  const Bytes file = payloads_.backend().encode(graph);
  auto form =
      std::make_shared<DelegateForm>(DelegateForm{std::move(graph), like.form ? like.form->switches : Switches()});
  return {{}, file, {}, std::move(form), like.real_inputs};
}

std::optional<BuiltPayload> DelegateWays::in_patches(std::int64_t bytes) {
  const std::vector<Stage> stages = planner_->stages_within(bytes);
  std::optional<Graph> graph = stages.empty() ? std::nullopt : cut_into_patches(whole_graph_, stages, target_, engine_);
  if (!graph) return std::nullopt;
  std::size_t patches = 0;
  for (const Stage& stage : stages) patches += stage.heights.size() * static_cast<std::size_t>(stage.columns);
  BuiltPayload patched = form_with(std::move(*graph));
  descriptions_[patched.form] = fmt::format("{} of its layers in {} patches", counted(stages.size(), "run"), patches);
  return patched;
}

void DelegateWays::try_other_graphs() {
  if (!first().costs || !target_.capabilities.has("runs_last_operand_first")) return;
  const auto leanest_graph = [&]() -> const Graph& {
    return leanest_whole_->form ? leanest_whole_->form->graph : delegate_.graph;
  };
  if (std::optional<Graph> reordered = with_hungriest_last(leanest_graph()))
    add(form_with(std::move(*reordered)), {Aim::Goal::Size});
  leanest_whole_ = least(ways_, own_ram);

  whole_graph_ = leanest_graph();
  least_planned_ = planner_.emplace(whole_graph_, engine_).least_bytes();
  const std::optional<BuiltPayload> patched = in_patches(least_planned_);
  for (const double share : kSharesForLeanest) {
    const auto room = static_cast<std::int64_t>(share * static_cast<double>(least_planned_));
    const BuiltPayload* built = patched ? add(*patched, {Aim::Goal::Speed, room}) : nullptr;
    if (built == nullptr || own_ram(built) <= least_planned_) break;
  }
  leanest_ = least(ways_, own_ram);
}

void DelegateWays::try_patches_within(const Footprint& host, std::int64_t budget) {
  std::int64_t room = std::min(budget - host.arena_bytes, own_ram(leanest_whole_));
  for (int tries = 0; tries < kMostTriesWithPatches; ++tries) {
    room -= room / kMarginsInRoom;
    const std::optional<BuiltPayload> patched = room > 0 ? in_patches(std::max(room, least_planned_)) : std::nullopt;
    const BuiltPayload* built = patched ? add(*patched, {Aim::Goal::Speed, room}) : nullptr;
    // Without a result to go by, it moves halfway to the least.
    const std::int64_t excess =
        built != nullptr ? host.with(built->costs).ram_bytes() - budget : (room - least_planned_) / 2;
    if (excess <= 0) return;
    room -= excess;
  }
}

Payloads DelegateWays::within(const Footprint& host, std::int64_t budget) {
  if (!first().costs) return ways_;
  const auto ram_with = [&](const BuiltPayload* built) { return host.with(built->costs).ram_bytes(); };
  std::int64_t room = budget - host.arena_bytes;
  for (int tries = 0;
       tries < kMostTries && ram_with(&first()) > budget && host.arena_bytes + room > ram_with(leanest_whole_);
       ++tries) {
    const BuiltPayload* built = add(*leanest_whole_, {Aim::Goal::Speed, room});
    if (built == nullptr || ram_with(built) <= budget) break;
    room -= ram_with(built) - budget;
  }
  if (planner_ && ram_with(leanest_whole_) > budget) try_patches_within(host, budget);
  Payloads fitting = ways_;
  std::erase_if(fitting, [&](const BuiltPayload* each) { return each != leanest_ && ram_with(each) > budget; });
  return fitting;
}

std::optional<std::string> DelegateWays::describe_patches(const BuiltPayload& built) const {
  const auto found = descriptions_.find(built.form);
  if (found == descriptions_.end()) return std::nullopt;
  return fmt::format("{}, which takes {} cycles; without patches it needs {} bytes, and then takes {}", found->second,
                     built.costs->cycles, own_ram(leanest_whole_), leanest_whole_->costs->cycles);
}

}  // namespace rewrite
