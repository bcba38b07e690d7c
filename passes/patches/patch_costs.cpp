#include "passes/patches/patch_costs.hpp"

#include <algorithm>
#include <cmath>

namespace rewrite {
namespace {

/// Overlaps grow with each layer, so a longer stage doesn't pay.
constexpr std::size_t kMostPassesInStage = 16;
constexpr double kCyclesToStartPass = 500;
/// Weights are buffered for some outputs at a time, while the next ones are fetched.
constexpr double kBufferedOutputs = 32;

double share_of_whole(const Box& box, Type type) {
  return static_cast<double>(product(box.size())) / static_cast<double>(type.size());
}

double cycles_for_share(const ChipPass& pass, double share) {
  return std::max((pass.cycles * share) + kCyclesToStartPass, pass.fetch_cycles);
}

}  // namespace

PatchCosts::PatchCosts(Graph& graph, const Engine& engine)
    : graph_(graph), parts_(graph, engine), passes_(chip_passes_of(graph, engine)), live_before_{0} {
  for (std::size_t i = 0; i < passes_.size(); ++i) {
    std::int64_t live = live_before_.back() + passes_[i].bytes;
    for (const std::size_t source : passes_[i].sources)
      live -= passes_[source].last_reader == i ? passes_[source].bytes : 0;
    live_before_.push_back(live);
  }
}

double PatchCosts::cycles_to_copy(double bytes) { return bytes + kCyclesToStartPass; }

bool PatchCosts::cascades_into_next(std::size_t pass) const {
  const ChipPass& own = passes_[pass];
  return own.rows_in_cascade > 0 && own.readers == 1 && own.last_reader == pass + 1 && pass + 1 < passes_.size() &&
         passes_[pass + 1].rows_in_cascade > 0;
}

bool PatchCosts::works_in_place(std::size_t pass) const {
  return passes_[pass].is_elementwise && std::ranges::any_of(passes_[pass].sources, [&](std::size_t source) {
           return passes_[source].last_reader == pass && passes_[source].bytes == passes_[pass].bytes;
         });
}

double PatchCosts::weight_buffer_bytes(std::size_t pass) const {
  const Shape& shape = type_of(pass).shape();
  const double outputs = shape.empty() ? 1 : static_cast<double>(shape.back());
  return static_cast<double>(passes_[pass].weight_bytes) * kBufferedOutputs / std::max(outputs, kBufferedOutputs);
}

PatchCosts::Need PatchCosts::whole(Span span) const {
  const bool is_alone = span.first == span.last;
  std::int64_t bytes = is_alone && works_in_place(span.last) ? 0 : passes_[span.last].bytes;
  std::int64_t weights = 0;
  double cycles = 0;
  for (std::size_t i = span.first; i <= span.last; ++i) {
    if (i < span.last) bytes += passes_[i].bytes / type_of(i).dim(kRowAxis) * passes_[i + 1].rows_in_cascade;
    weights += is_alone ? std::llround(weight_buffer_bytes(i)) : passes_[i].weight_bytes;
    cycles += cycles_for_share(passes_[i], 1);
  }
  return {{bytes, bytes + weights}, cycles};
}

PatchCosts::Shares PatchCosts::shares_for(Span span, const std::vector<Box>& boxes) {
  std::vector<NodeId> nodes;
  for (std::size_t i = span.first; i <= span.last; ++i) std::ranges::copy(passes_[i].nodes, std::back_inserter(nodes));
  const auto add = [](Share& share, double part) { share = {std::max(share.largest, part), share.total + part}; };
  Shares shares;
  for (const Box& box : boxes) {
    const std::vector<Box> computed = parts_.boxes_for(nodes, box);
    std::map<ValueId, Box> read;
    auto next = computed.rbegin();
    for (std::size_t i = span.last; i >= span.first && computed.rend() - next >= std::ssize(passes_[i].nodes); --i) {
      add(shares[i].first, share_of_whole(*next, type_of(i)));
      for (auto node = passes_[i].nodes.rbegin(); node != passes_[i].nodes.rend(); ++node, ++next) {
        for (std::size_t operand = 0; operand < graph_.operands(*node).size(); ++operand) {
          const Box part = parts_.read_for(*node, operand, *next);
          read.try_emplace(graph_.operands(*node)[operand], part).first->second.include(part);
        }
      }
      if (const auto before = read.find(passes_[i - 1].result); before != read.end())
        add(shares[i].second, share_of_whole(before->second, type_of(i - 1)));
    }
  }
  return shares;
}

std::size_t PatchCosts::earliest_start(std::size_t last) {
  const auto [entry, is_new] = starts_.try_emplace(last, last + 1);
  std::size_t& first = entry->second;
  if (!is_new || type_of(last).rank() != 4) return first;
  const auto may_join = [&](std::size_t pass) {
    return !passes_[pass].nodes.empty() && (pass == last || passes_[pass].last_reader <= last) &&
           std::ranges::all_of(passes_[pass].nodes, [&](NodeId node) { return parts_.has_parts(node); });
  };
  while (first > 1 && last + 1 - first < kMostPassesInStage && may_join(first - 1)) --first;
  // If any patch reads nothing but padding, one in a corner does.
  const Box all = Box::all_of(type_of(last));
  const auto corner = [&](std::int64_t row, std::int64_t column) {
    return all.along(kRowAxis, row, row + 1).along(kColumnAxis, column, column + 1);
  };
  for (const Box& box : {corner(0, 0), corner(all.end[kRowAxis] - 1, all.end[kColumnAxis] - 1)}) {
    if (first <= last) first = last + 1 - shares_for({first, last}, {box}).size();
  }
  return first;
}

const PatchCosts::Shares& PatchCosts::shares_of_rows(std::size_t last, std::int64_t height) {
  Shares& shares = rows_[{last, height}];
  const std::int64_t top = (type_of(last).dim(kRowAxis) - height) / 2;
  if (shares.empty())
    shares = shares_for({earliest_start(last), last}, {Box::all_of(type_of(last)).along(kRowAxis, top, top + height)});
  return shares;
}

const PatchCosts::Shares& PatchCosts::shares_of_columns(std::size_t last, std::int64_t columns) {
  Shares& shares = columns_[{last, columns}];
  if (!shares.empty()) return shares;
  std::vector<Box> boxes;
  boxes.reserve(columns);
  for (std::int64_t i = 0; i < columns; ++i) boxes.push_back(Box::all_of(type_of(last)).share(kColumnAxis, i, columns));
  return shares = shares_for({earliest_start(last), last}, boxes);
}

const PatchCosts::Need& PatchCosts::of_row(Span span, const Row& row) {
  const auto [entry, is_new] = needs_.try_emplace({span, row});
  Need& need = entry->second;
  if (!is_new) return need;
  const Shares& rows = shares_of_rows(span.last, row.height);
  const Shares& columns = shares_of_columns(span.last, row.columns);
  const auto count = static_cast<double>(row.columns);
  // What a pass computes for whole rows only, it computes once for all the patches of a row.
  const auto is_shared = [&](std::size_t pass) { return columns.at(pass).first.total == count; };

  std::vector<double> stored;
  for (std::size_t i = span.first; i <= span.last; ++i) {
    const double tall = rows.at(i).first.largest;
    const Share wide = columns.at(i).first;
    stored.push_back(static_cast<double>(passes_[i].bytes) * tall * wide.largest);
    need.cycles += is_shared(i) ? cycles_for_share(passes_[i], tall)
                                : count * cycles_for_share(passes_[i], tall * wide.total / count);
  }
  // The patches of a row are written into one band. That is copied, unless it is kept or is a single patch.
  const double band = static_cast<double>(type_of(span.last).bytes()) * rows.at(span.last).first.largest;
  stored.back() = row.columns == 1 && row.keeps_bands ? band : 0;
  if (row.columns > 1 && !row.keeps_bands) need.cycles += cycles_to_copy(band);

  // A part of the source is copied out of its bands, or for a pass that can't read it in place.
  double copied = 0;
  std::size_t copy_ends = span.first;
  if (row.reads_bands || passes_[span.first].rows_in_cascade == 0) {
    const Type source = type_of(span.first - 1);
    const double tall = rows.at(span.first).second.largest;
    const Share wide = columns.at(span.first).second;
    copied = static_cast<double>(row.reads_bands ? passes_[span.first - 1].copy_bytes : source.bytes()) * tall *
             wide.largest;
    need.cycles += cycles_to_copy(copied) * (is_shared(span.first) ? 1 : count);
    if (row.reads_bands) {
      need.source_rows = std::llround(tall * static_cast<double>(source.dim(kRowAxis)));
      copy_ends = passes_[span.first - 1].last_reader;
    } else if (is_shared(span.first) && passes_[span.first - 1].last_reader == span.first) {
      need.only_copy = std::llround(copied);
    }
  }

  for (std::size_t pass = span.first; pass <= span.last; ++pass) {
    double live = (pass <= copy_ends ? copied : 0) + (row.columns > 1 ? band : 0);
    for (std::size_t i = span.first; i < pass; ++i) {
      const bool outlasts_patch = is_shared(i) && !is_shared(passes_[i].last_reader);
      if (passes_[i].last_reader >= pass || outlasts_patch) live += stored[i - span.first];
    }
    if (!works_in_place(pass)) live += stored[pass - span.first];
    need.bytes = {std::max<std::int64_t>(need.bytes.front(), std::llround(live)),
                  std::max<std::int64_t>(need.bytes.back(), std::llround(live + weight_buffer_bytes(pass)))};
  }
  return need;
}

}  // namespace rewrite
