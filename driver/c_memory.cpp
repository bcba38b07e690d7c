#include "driver/c_memory.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "ir/support/checked.hpp"
#include "passes/packing.hpp"

namespace rewrite {
namespace {

std::int64_t whole_lines(std::int64_t bytes) { return ceil_div(bytes, c::kAlignment) * c::kAlignment; }

class BufferPlacer {
 public:
  BufferPlacer(c::Steps& method, std::span<const DriverCall> delegates)
      : buffers_(method.buffers),
        steps_(method.steps),
        delegates_(delegates),
        lives_(buffers_.size()),
        parents_(buffers_.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  std::int64_t run(const StateLayout& state) && {
    find_lives();
    hand_over_places();
    update_in_place();
    add_scratches();
    for (BufferId id = 0; id < lives_.size(); ++id) {
      if (owner(id) != id || !is_in_arena(id) || members_.contains(id)) continue;
      members_[id] = {clusters_.size(), 0};
      clusters_.push_back(
          {{0,
            {whole_lines(buffers_[id].type.bytes()), std::min(lives_[id].first, lives_[id].last), lives_[id].last}}});
    }
    const Packing packing = pack_clusters(clusters_, c::kAlignment);
    if (packing.bytes + state.bytes > INT32_MAX)
      throw error("the program needs {} bytes of RAM, which is past the limit of 2 GiB for C",
                  packing.bytes + state.bytes);
    for (BufferId id = 0; id < buffers_.size(); ++id) {
      const BufferId home = id < parents_.size() ? owner(id) : id;
      c::Buffer& buffer = buffers_[id];
      if (buffer.constant) continue;
      buffer.lies_in_state = !buffers_[home].state.empty();
      buffer.offset = buffer.lies_in_state ? state.offsets.at(buffers_[home].state)
                                           : packing.offsets[members_.at(home).cluster] + members_.at(home).offset;
    }
    spell_out_copies();
    return packing.bytes;
  }

 private:
  using BufferId = c::BufferId;
  using Kind = c::Step::Kind;

  struct Life {
    std::size_t first = SIZE_MAX;
    std::size_t last = 0;
  };
  struct Member {
    std::size_t cluster;
    std::int64_t offset;
  };

  [[nodiscard]] bool is_in_arena(BufferId id) const { return !buffers_[id].constant && buffers_[id].state.empty(); }

  /// The buffer whose place this one shares.
  BufferId owner(BufferId id) {
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }

  void share(BufferId guest, BufferId host) {
    parents_[guest] = host;
    lives_[host] = {std::min(lives_[host].first, lives_[guest].first), std::max(lives_[host].last, lives_[guest].last)};
  }

  /// What a loop reads from outside must last to its end.
  void find_lives() {
    struct Region {
      std::size_t start;
      std::set<BufferId> used;
    };
    std::vector<Region> open;
    for (std::size_t at = 0; at < steps_.size(); ++at) {
      const c::Step& step = steps_[at];
      const auto use = [&](BufferId id) {
        lives_[id] = {std::min(lives_[id].first, at), at};
        if (!open.empty()) open.back().used.insert(id);
      };
      std::ranges::for_each(step.reads, use);
      std::ranges::for_each(step.writes, use);
      if (step.kind == Kind::If || step.kind == Kind::Repeat) open.push_back({at});
      if (step.kind != Kind::End) continue;
      const Region closed = std::move(open.back());
      open.pop_back();
      for (const BufferId id : closed.used) {
        if (steps_[closed.start].kind == Kind::Repeat && lives_[id].first < closed.start) use(id);
        if (!open.empty()) open.back().used.insert(id);
      }
    }
  }

  /// Where a copy is the end of one buffer and the start of another.
  void hand_over_places() {
    for (std::size_t at = 0; at < steps_.size(); ++at) {
      if (steps_[at].kind != Kind::Copy) continue;
      const BufferId from = owner(steps_[at].reads.front());
      const BufferId to = steps_[at].writes.front();
      if (is_in_arena(from) && lives_[from].last == at && lives_[to].first == at) share(to, from);
    }
  }

  /// New contents are made where they belong if nothing needs the old ones by then.
  void update_in_place() {
    std::vector<std::size_t> last_reads(buffers_.size());
    for (std::size_t at = 0; at < steps_.size(); ++at) {
      const c::Step& step = steps_[at];
      if (step.kind == Kind::Update) {
        const BufferId from = owner(step.reads.front());
        const std::size_t since = last_reads[step.writes.front()];
        // These two have read all before they write.
        const bool may_meet = steps_[since].kind == Kind::Copy || steps_[since].kind == Kind::Delegate;
        if (is_in_arena(from) && lives_[from].first >= since + (may_meet ? 0 : 1) && from != owner(step.writes.front()))
          share(from, owner(step.writes.front()));
      }
      for (const BufferId id : step.reads) last_reads[id] = at;
    }
  }

  /// A buffer that lay in one scratch while another is in use would push that one up.
  void add_scratches() {
    std::vector<std::size_t> calls{0};
    for (std::size_t at = 0; at < steps_.size(); ++at) {
      if (steps_[at].kind == Kind::Delegate) calls.push_back(at);
    }
    calls.push_back(steps_.size());
    for (std::size_t n = 1; n + 1 < calls.size(); ++n) {
      const std::size_t at = calls[n];
      const c::Step& step = steps_[at];
      const DriverCall& call = delegates_[step.delegate];
      clusters_.push_back({{0, {whole_lines(call.scratch_bytes), at, at}}});
      scratches_[at] = add_window(Type(DType::U8, {call.scratch_bytes}), 0);
      for (std::size_t i = 0; i < step.reads.size(); ++i) {
        const Life life = lives_[owner(step.reads[i])];
        add_port(step.reads[i], call.input_offsets.at(i), life.last == at && (n == 1 || life.first > calls[n - 1]));
      }
      for (std::size_t i = 0; i < step.writes.size(); ++i) {
        const Life life = lives_[owner(step.writes[i])];
        add_port(step.writes[i], call.output_offsets.at(i), life.first == at && life.last <= calls[n + 1]);
      }
    }
  }

  /// A new buffer in the last scratch.
  BufferId add_window(Type type, std::int64_t offset) {
    members_[buffers_.size()] = {clusters_.size() - 1, offset};
    buffers_.push_back({type});
    return buffers_.size() - 1;
  }

  void add_port(BufferId id, std::int64_t offset, bool is_short_lived) {
    const Type type = buffers_[id].type;
    const BufferId home = owner(id);
    add_window(type, offset);
    if (!is_short_lived || !is_in_arena(home) || members_.contains(home) || offset % DriverCall::kAlignment != 0)
      return;
    Cluster& cluster = clusters_.back();
    const Part part{offset, {type.bytes(), lives_[home].first, lives_[home].last}};
    // Two outputs may be one tensor to the NPU, and the host may yet change one of them.
    const auto collides = [&](const Part& other) {
      return other.block.last > part.block.first && part.block.last > other.block.first &&
             other.offset < offset + type.bytes() && offset < other.offset + other.block.bytes;
    };
    if (std::any_of(cluster.begin() + 1, cluster.end(), collides)) return;
    cluster.push_back(part);
    members_[home] = {clusters_.size() - 1, offset};
  }

  /// The windows of a call's ports follow its scratch among the buffers.
  void spell_out_copies() {
    std::vector<c::Step> steps;
    const auto copy = [&](BufferId to, BufferId from) {
      const c::Buffer& source = buffers_[from];
      const bool is_there = !source.constant && source.lies_in_state == buffers_[to].lies_in_state &&
                            source.offset == buffers_[to].offset;
      if (!is_there && source.type.size() > 0) steps.push_back({Kind::Copy, {from}, {to}});
    };
    for (std::size_t at = 0; at < steps_.size(); ++at) {
      c::Step& step = steps_[at];
      if (step.kind == Kind::Copy || step.kind == Kind::Update) {
        copy(step.writes.front(), step.reads.front());
      } else if (step.kind == Kind::Delegate) {
        BufferId window = scratches_.at(at);
        for (const BufferId input : step.reads) copy(++window, input);
        steps.push_back({.kind = Kind::Delegate, .writes = {scratches_.at(at)}, .delegate = step.delegate});
        for (const BufferId output : step.writes) copy(output, ++window);
      } else {
        steps.push_back(std::move(step));
      }
    }
    steps_ = std::move(steps);
  }

  std::vector<c::Buffer>& buffers_;
  std::vector<c::Step>& steps_;
  std::span<const DriverCall> delegates_;
  std::vector<Life> lives_;  ///< of an owner, for all that share its place
  std::vector<BufferId> parents_;
  std::vector<Cluster> clusters_;
  std::map<BufferId, Member> members_;
  std::map<std::size_t, BufferId> scratches_;  ///< by step
};

}  // namespace

std::int64_t place_buffers(c::Steps& method, std::span<const DriverCall> delegates, const StateLayout& state) {
  return BufferPlacer(method, delegates).run(state);
}

}  // namespace rewrite
