#include "patterns/check/sweep.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>

#include <range/v3/view/cartesian_product.hpp>
#include <range/v3/view/iota.hpp>

#include "ir/support/bisect.hpp"
#include "patterns/check/variants.hpp"

namespace rewrite::check {
namespace {

// What each stage may spend for each instance that is asked for, in the units of `Trial::work`.
constexpr std::int64_t kWorkOnDtypes = 6'000;
constexpr std::int64_t kWorkOnNumbers = 5'000;
constexpr std::int64_t kWorkOnKnobs = 12'000;
constexpr std::int64_t kWorkOnLongAxes = 40'000;
constexpr std::int64_t kWorkOnBoundKnobs = 3'000;

constexpr std::int64_t kMostElementsOfUsualSize = 4096;
constexpr std::int64_t kMostElementsWhenLong = 1 << 19;
constexpr std::int64_t kShortestLongAxis = 64;

constexpr std::array<Style, 15> kStresses{{{Flavor::Tiny, 1},
                                           {Flavor::Offset, 0.5},
                                           {Flavor::Large, 1},
                                           {Flavor::Tiny, -0.25},
                                           {Flavor::Offset, -0.75},
                                           {Flavor::Large, -0.4},
                                           {Flavor::Tiny, 0.5},
                                           {Flavor::Offset, 0.27},
                                           {Flavor::Large, 0.2},
                                           {Flavor::Tiny, -0.7},
                                           {Flavor::Offset, 1},
                                           {Flavor::Large, 0.6},
                                           {Flavor::Offset, -1},
                                           {Flavor::Wide},
                                           {Flavor::Extreme}}};
constexpr std::size_t kStressesOfNumbers = 6;
constexpr std::array<Style, 2> kMildStyles{{{Flavor::Plain}, {Flavor::Wide}}};
constexpr std::array<Style, 5> kStylesWhenLong{
    {{Flavor::Ramp, 1}, {Flavor::Offset, 0.1}, {Flavor::Offset, 1}, {Flavor::Large, 1}, {Flavor::Large, -0.4}}};

/// Past what 8 bits and bf16 can count, then f16, then 16 bits and the range of f16. The second length of each rung
/// is for a rule that wants a multiple of something.
using Rung = std::array<std::int64_t, 2>;
constexpr std::array<Rung, 3> kRungs{{{259, 288}, {2051, 2112}, {70'001, 69'984}}};

bool has_fired(const Trial& trial) { return trial.outcome >= Trial::Outcome::Opaque; }

std::int64_t size_of_root(const Sketch& sketch) { return sketch.steps[sketch.root].types.front().size(); }

class Sweeper {
 public:
  Sweeper(const Subject& subject, const Library& library, Random& random)
      : subject_(subject), library_(library), random_(random) {}

  Sweep run(const std::vector<Sketch>& bases, std::int64_t instances) && {
    const auto stage = [&](std::int64_t work, void (Sweeper::*sweep_one)(const Sketch&)) {
      work_left_ = 0;
      for (const Sketch& base : bases) {
        work_left_ += work * instances / std::ssize(bases);
        if (goes_on()) (this->*sweep_one)(base);
      }
    };
    stage(kWorkOnDtypes, &Sweeper::sweep_dtypes);
    stage(kWorkOnNumbers, &Sweeper::sweep_numbers);
    stage(kWorkOnKnobs, &Sweeper::sweep_knobs);
    stage(kWorkOnLongAxes, &Sweeper::sweep_long_axes);
    stage(kWorkOnBoundKnobs, &Sweeper::sweep_bound_knobs);
    return std::move(found_);
  }

 private:
  /// An axis on its way up the rungs.
  struct Climb {
    Sketch sketch;
    const Knob* knob;
    std::int64_t length = knob->value;
    std::int64_t work_per_cell = 0;
    bool is_reduced = false;  ///< whether the result doesn't grow with it
  };

  [[nodiscard]] bool goes_on() const { return work_left_ > 0 && !found_.counterexample; }

  /// With no styles, it only finds out whether the rule fires.
  Trial attempt(Sketch& sketch, std::span<const Style> styles, std::int64_t most_elements, Miss* miss = nullptr) {
    if (found_.counterexample) return {};
    Trial trial = run_trial(subject_, library_, sketch,
                            {.most_elements = most_elements, .miss = miss, .styles = styles, .repairs = true}, random_);
    work_left_ -= trial.work;
    found_.counterexample = std::move(trial.counterexample);
    return trial;
  }

  bool examine(Sketch sketch, std::span<const Style> styles, Miss* miss = nullptr) {
    const bool fires = has_fired(attempt(sketch, styles, kMostElementsOfUsualSize, miss));
    if (fires && seen_.insert(sketch.fingerprint()).second) found_.fired.push_back(std::move(sketch));
    return fires;
  }

  bool fires_on(Sketch& sketch) { return has_fired(attempt(sketch, {}, kMostElementsWhenLong)); }

  void sweep_dtypes(const Sketch& base) {
    examine(base, kStresses);
    for (Sketch& variant : in_other_dtypes(base)) {
      if (goes_on()) examine(std::move(variant), kStresses);
    }
  }

  void sweep_numbers(const Sketch& base) {
    for (Sketch& variant : with_other_numbers(base, subject_.mentions, random_)) {
      if (goes_on()) examine(std::move(variant), std::span(kStresses).first(kStressesOfNumbers));
    }
  }

  [[nodiscard]] bool lies_in_pattern(Span span) const {
    const Function& body = subject_.rule->body;
    const Span end = body.clauses.empty() ? body.result.span : body.clauses.front().value.span;
    return span.file == nullptr ||
           (span.file == end.file && span.offset >= body.span.offset && span.offset < end.offset);
  }

  /// Turns each knob by itself, and returns those that the pattern leaves free, whatever the guards then say.
  std::vector<Knob> free_knobs(const Sketch& base) {
    std::vector<Knob> knobs = knobs_of(base);
    std::ranges::stable_partition(knobs, [](const Knob& knob) { return !knob.is_size; });
    std::erase_if(knobs, [&](const Knob& knob) {
      bool is_free = false;
      for (const std::int64_t value : ranges::views::iota(knob.least, knob.least + (knob.is_size ? 3 : 4))) {
        if (value == knob.value || !goes_on()) continue;
        Sketch sketch = base;
        knob.turn(sketch, value);
        Miss miss;
        is_free = examine(std::move(sketch), kMildStyles, &miss) || is_free || !lies_in_pattern(miss.span);
        if (!is_free && miss.span.file != nullptr) break;
      }
      return !is_free;
    });
    return knobs;
  }

  /// Two knobs at a time through their small values, and then ever more at random.
  void sweep_knobs(const Sketch& base) {
    std::vector<Knob> attributes = free_knobs(base);
    std::vector<Knob> sizes;
    std::ranges::copy_if(attributes, std::back_inserter(sizes), &Knob::is_size);
    std::erase_if(attributes, [](const Knob& knob) { return knob.is_size; });
    if (attributes.empty()) return;

    std::vector<std::array<std::size_t, 3>> pairs;
    constexpr std::size_t kValues = 4;
    for (const std::size_t second : ranges::views::iota(std::size_t{0}, attributes.size())) {
      for (std::size_t i = 0; i < second * kValues * kValues; ++i)
        pairs.push_back({i / (kValues * kValues), second, i % (kValues * kValues)});
    }
    random_.shuffle(pairs);
    const std::size_t draws = 8 * (pairs.size() + 24);
    for (std::size_t draw = 0; draw < draws && goes_on(); ++draw) {
      Sketch sketch = base;
      if (draw % 3 < 2 && !pairs.empty()) {
        const auto [first, second, values] = pairs.back();
        pairs.pop_back();
        attributes[first].turn(sketch, attributes[first].least + static_cast<std::int64_t>(values / kValues));
        attributes[second].turn(sketch, attributes[second].least + static_cast<std::int64_t>(values % kValues));
      } else {
        for (const Knob& knob : attributes) {
          if (random_.below(attributes.size()) < 3)
            knob.turn(sketch,
                      random_.between(knob.least, std::max<std::int64_t>(knob.value + 2, random_.pick({3, 4, 8}))));
        }
        for (const Knob& knob : sizes) {
          if (random_.below(sizes.size()) < 2)
            knob.turn(sketch, random_.between(2, std::max<std::int64_t>(2 * knob.value, 4)));
        }
      }
      examine(std::move(sketch), kMildStyles);
    }
  }

  /// Some attributes can't change alone, because the shapes would no longer fit. Two of them may make up for each
  /// other, as the padding at the start of one convolution does for that at the end of its sibling.
  void sweep_bound_knobs(const Sketch& base) {
    const auto fits = [&](Sketch sketch) {
      const Trial trial = run_trial(subject_, library_, sketch, {.most_elements = kMostElementsOfUsualSize}, random_);
      work_left_ -= trial.work;
      return trial.outcome != Trial::Outcome::Invalid;
    };
    std::vector<Knob> knobs = knobs_of(base);
    std::erase_if(knobs, [&](const Knob& knob) {
      Sketch sketch = base;
      knob.turn(sketch, knob.value + 1);
      return knob.is_size || !goes_on() || fits(std::move(sketch));
    });
    for (const std::int64_t step : {1, 2}) {
      for (const auto& [first, second] : ranges::views::cartesian_product(knobs, knobs)) {
        if (!goes_on()) return;
        if (&first == &second || (step == 1 && &first > &second)) continue;
        Sketch sketch = base;
        first.turn(sketch, first.value + 1);
        second.turn(sketch, second.value + step);
        if (fits(sketch)) examine(std::move(sketch), kMildStyles);
      }
    }
  }

  /// With every size 1 that can be, so that a long axis makes no huge tensor.
  Sketch thinned(Sketch sketch, const std::vector<Knob>& knobs) {
    for (const Knob& knob : knobs) {
      if (knob.value <= 1) continue;
      Sketch thinner = sketch;
      knob.turn(thinner, 1);
      if (fires_on(thinner)) sketch = std::move(thinner);
    }
    return sketch;
  }

  bool fires_at(const Climb& axis, std::int64_t length) {
    Sketch sketch = axis.sketch;
    axis.knob->turn(sketch, length);
    return fires_on(sketch);
  }

  /// The rung's length, or else the longest that the guards let through, which is where a wrong limit shows.
  std::int64_t length_towards(const Climb& axis, const Rung& rung) {
    for (const std::int64_t length : rung) {
      if (fires_at(axis, length)) return length;
    }
    const std::int64_t least = std::max(axis.length + 1, kShortestLongAxis);
    if (least >= rung.front() || !fires_at(axis, least)) return 0;
    const auto is_refused = [&](std::size_t length) { return !fires_at(axis, static_cast<std::int64_t>(length)); };
    return static_cast<std::int64_t>(bisect(least, rung.front(), is_refused)) - 1;
  }

  /// False if the axis gets no longer, or if that would cost too much.
  bool climb(Climb& axis, const Rung& rung, std::int64_t most_work) {
    if (!goes_on() || axis.work_per_cell * rung.front() > most_work) return false;
    const std::int64_t length = length_towards(axis, rung);
    if (length == 0) return false;
    Sketch sketch = axis.sketch;
    axis.knob->turn(sketch, length);
    if (!fires_on(sketch) || !seen_.insert(sketch.fingerprint()).second) return false;
    axis.work_per_cell = attempt(sketch, kStylesWhenLong, kMostElementsWhenLong).work / length;
    axis.length = length;
    axis.is_reduced = size_of_root(sketch) < length;
    return true;
  }

  void sweep_long_axes(const Sketch& base) {
    if (std::ranges::all_of(base.steps,
                            [](const Step& step) { return step.is_leaf() || step.op->has(Trait::Pointwise); }))
      return;
    const std::int64_t most_work = work_left_;
    std::vector<Knob> knobs = knobs_of(base);
    std::erase_if(knobs, [](const Knob& knob) { return !knob.is_size; });
    const Sketch thin = thinned(base, knobs);
    std::vector<Climb> axes;
    for (const Knob& knob : knobs) {
      for (const Sketch* sketch : {&thin, &base}) {
        Climb axis{*sketch, &knob};
        if (!climb(axis, kRungs[0], most_work)) continue;
        axes.push_back(std::move(axis));
        break;
      }
    }
    // What is summed or searched comes first, and in its narrow dtypes too.
    std::erase_if(axes, [&, count = 0](const Climb& axis) mutable { return !axis.is_reduced && ++count > 3; });
    for (const Climb& axis : std::vector(axes)) {
      for (Sketch& variant : in_other_dtypes(axis.sketch)) {
        const auto is_narrow = [](const Step& step) { return bit_width(step.types.front().dtype()) <= 16; };
        Climb other{std::move(variant), axis.knob};
        if (std::ranges::any_of(other.sketch.steps, is_narrow) && climb(other, kRungs[0], most_work))
          axes.push_back(std::move(other));
      }
    }
    std::ranges::stable_partition(axes, &Climb::is_reduced);
    std::erase_if(axes, [&](Climb& axis) { return !climb(axis, kRungs[1], most_work); });
    for (Climb& axis : axes) climb(axis, kRungs[2], 2 * most_work);
  }

  const Subject& subject_;
  const Library& library_;
  Random& random_;
  std::int64_t work_left_ = 0;
  std::unordered_set<std::uint64_t> seen_;
  Sweep found_;
};

}  // namespace

Sweep sweep(const Subject& subject, const Library& library, const std::vector<Sketch>& bases, std::int64_t instances,
            Random& random) {
  return Sweeper(subject, library, random).run(bases, instances);
}

}  // namespace rewrite::check
