#include "passes/patches/cut.hpp"

#include <algorithm>

#include "ir/order.hpp"
#include "passes/lowering.hpp"
#include "passes/patches/parts.hpp"

namespace rewrite {
namespace {

class PatchCutter {
 public:
  PatchCutter(Graph& graph, const Engine& engine) : graph_(graph), parts_(graph, engine) {}

  void cut(const Stage& stage) {
    const ValueId whole = graph_.result(stage.nodes.back());
    const Box all = Box::all_of(graph_.type(whole));
    if (!stage.reads_bands) bands_.clear();
    std::vector<Piece> bands;
    std::int64_t bottom = all.end[kRowAxis];
    for (const std::int64_t height : stage.heights) {
      const Box band = all.along(kRowAxis, bottom - height, bottom);
      made_.clear();
      std::vector<ValueId> patches;
      // Parts that are written in place run in the other order, so the top row may come first too.
      const bool may_be_first = bands.empty() || (bottom == height && !stage.keeps_bands);
      for (std::int64_t column = stage.columns; column-- > 0;)
        patches.push_back(patch_of(stage.nodes, band.share(kColumnAxis, column, stage.columns), may_be_first));
      bands.push_back({band, join(patches, kColumnAxis)});
      bottom -= height;
    }
    const ValueId joined = gather(bands, all, stage.keeps_bands);
    graph_.replace_uses(whole, joined);
    bands_ = {{joined, std::move(bands)}};
  }

 private:
  /// A tensor that holds a box of another.
  struct Piece {
    Box box;
    ValueId value;
  };

  /// `values` are in running order, which starts at the end of the axis.
  ValueId join(const std::vector<ValueId>& values, std::size_t axis) {
    return parts_.ask("joined", {std::vector(values.rbegin(), values.rend()), axis}).value();
  }

  ValueId crop(const Piece& piece, const Box& wanted) {
    return parts_.ask("cropped", {piece.value, Box{piece.box.start, wanted.start}.size(), wanted.size()}).value();
  }

  /// The same row, once all the bands are there. A vendor's compiler chooses its own order, which would keep the source
  /// of the bands alive beside all that follows them. So the row is copied together with a cell of each.
  ValueId after_all(const std::vector<Piece>& bands, const Piece& row) {
    ValueId& sample = samples_[bands.front().value];
    if (!sample) {
      std::vector<ValueId> cells;
      for (const Piece& band : bands) {
        const std::int64_t top = band.box.start[kRowAxis];
        cells.push_back(crop(band, band.box.along(kRowAxis, top, top + 1).along(kColumnAxis, 0, 1)));
      }
      sample = join(cells, kColumnAxis);
    }
    const Box cells = row.box.along(kColumnAxis, 0, std::ssize(bands));
    const ValueId like_row = crop({Box::all_of(graph_.type(sample)), sample}, cells.along(kRowAxis, 0, 1));
    return crop({row.box, join({like_row, row.value}, kColumnAxis)}, row.box);
  }

  ValueId gather(const std::vector<Piece>& bands, const Box& wanted, bool awaits_all) {
    std::vector<ValueId> rows;
    std::int64_t bottom = wanted.end[kRowAxis];
    for (const Piece& band : bands) {
      const std::int64_t top = std::max(wanted.start[kRowAxis], band.box.start[kRowAxis]);
      if (awaits_all && rows.empty() && top < bottom) {
        const Box first = wanted.along(kRowAxis, bottom - 1, bottom);
        rows.push_back(after_all(bands, {first, crop(band, first)}));
        --bottom;
      }
      if (top >= bottom) continue;
      rows.push_back(crop(band, wanted.along(kRowAxis, top, bottom)));
      bottom = top;
    }
    return join(rows, kRowAxis);
  }

  ValueId patch_of(std::span<const NodeId> nodes, const Box& patch, bool may_be_first) {
    const std::vector<Box> boxes = parts_.boxes_for(nodes, patch);
    std::map<ValueId, Piece> pieces;
    // Bands are put together once for all their readers.
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      for (std::size_t operand = 0; operand < graph_.operands(nodes[i]).size(); ++operand) {
        const ValueId source = graph_.operands(nodes[i])[operand];
        if (!bands_.contains(source)) continue;
        const Box read = parts_.read_for(nodes[i], operand, boxes[i]);
        pieces.try_emplace(source, read).first->second.box.include(read);
      }
    }
    graph_.set_provenance(graph_.origin_id(nodes.front()));
    for (auto& [source, piece] : pieces) piece.value = gather(bands_.at(source), piece.box, may_be_first);
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const ValueId result = graph_.result(nodes[i]);
      graph_.set_provenance(graph_.origin_id(nodes[i]), graph_.rule(nodes[i]));
      ValueId& made = made_[{result, boxes[i]}];
      if (!made) made = part_of(nodes[i], boxes[i], pieces);
      pieces[result] = {boxes[i], made};
    }
    return crop(pieces.at(graph_.result(nodes.back())), patch);
  }

  ValueId part_of(NodeId node, const Box& box, const std::map<ValueId, Piece>& pieces) {
    std::vector<ValueId> operands(graph_.operands(node).begin(), graph_.operands(node).end());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Box read = parts_.read_for(node, i, box);
      const auto piece = pieces.find(operands[i]);
      operands[i] =
          crop(piece != pieces.end() ? piece->second : Piece{Box::all_of(graph_.type(operands[i])), operands[i]}, read);
    }
    return parts_.ask("part_of", {graph_.result(node), operands, box.start, box.size()}).value();
  }

  Graph& graph_;
  Parts parts_;
  std::map<ValueId, std::vector<Piece>> bands_;  ///< by the tensor that they make up
  std::map<ValueId, ValueId> samples_;           ///< by the first of the bands
  /// For one row of patches, which share what an op computes for whole rows only.
  std::map<std::pair<ValueId, Box>, ValueId> made_;
};

}  // namespace

std::optional<Graph> cut_into_patches(Graph graph, std::span<const Stage> stages, const Target& target,
                                      const Engine& engine) {
  PatchCutter cutter(graph, engine);
  for (const Stage& stage : stages) cutter.cut(stage);
  graph.set_provenance({});
  graph.erase_unused();
  for (const NodeId node : topological_order(graph)) {
    if (!graph.op(node).has(Trait::Structural) && target.broken_limit(graph, node)) return std::nullopt;
  }
  Lowerer lowerer(target, engine);
  apply_rules(graph, engine.rules({Phase::Workaround}), engine,
              {.accept = [&](const Rewrite& rewrite) { return lowerer.may_stand(graph, rewrite.added(graph)); }});
  return graph;
}

}  // namespace rewrite
