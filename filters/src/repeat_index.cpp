#include "repeat_index.hpp"

#include <algorithm>
#include <climits>
#include <utility>

namespace tauloop::internal {

RepeatIndex::RepeatIndex(int shortest, int longest, int window)
    : shortest_(shortest), longest_(std::min(longest, INT_MAX - 2)), window_(window) {}

int& RepeatIndex::bucket(int from, Token token) {
  const std::uint64_t key = static_cast<std::uint64_t>(from) << 20 | static_cast<unsigned>(token);
  return buckets_[(key * 0x9E3779B97F4A7C15 >> 32) & (buckets_.size() - 1)];
}

RepeatIndex::Edge* RepeatIndex::find(int from, Token token) {
  if (buckets_.empty()) return nullptr;
  for (int i = bucket(from, token); i != none; i = edge(i).next_in_bucket) {
    if (edge(i).from == from && edge(i).token == token) return &edge(i);
  }
  return nullptr;
}

void RepeatIndex::add_edge(int from, Token token, int to) {
  const auto count = static_cast<int>(edges_.size());
  if (edges_.size() == buckets_.size()) {
    buckets_.assign(std::max<std::size_t>(64, 2 * buckets_.size()), none);
    for (int i = 0; i < count; ++i)
      edge(i).next_in_bucket = std::exchange(bucket(edge(i).from, edge(i).token), i);
  }
  edges_.push_back({from, token, to, std::exchange(node(from).first_edge, count),
                    std::exchange(bucket(from, token), count)});
}

/// Along the links, for as long as the token's edges lead to the old target.
void RepeatIndex::redirect(int from, Token token, int old_target, int new_target) {
  for (; from != none && find(from, token)->to == old_target; from = node(from).link)
    find(from, token)->to = new_target;
}

/// The standard online construction of a suffix automaton. Returns the node that it had to split,
/// or `none`.
int RepeatIndex::extend(Token token) {
  int from = std::exchange(whole_, static_cast<int>(nodes_.size()));
  nodes_.push_back({node(from).length + 1, 0});
  for (; from != none && find(from, token) == nullptr; from = node(from).link)
    add_edge(from, token, whole_);
  if (from == none) return none;

  // `from` is the longest ending that the token has followed before.
  const int target = node(whole_).link = find(from, token)->to;
  if (node(target).length == node(from).length + 1) return none;

  // The target's shorter phrases now end here too, and its longer ones do not.
  const auto shorter = static_cast<int>(nodes_.size());
  nodes_.push_back({node(from).length + 1, node(target).link, none, node(target).last_place});
  for (int i = node(target).first_edge; i != none; i = edge(i).next_of_node)
    add_edge(shorter, edge(i).token, edge(i).to);
  redirect(from, token, target, shorter);
  node(target).link = node(whole_).link = shorter;
  return target;
}

/// The node of the text's last `length` tokens, from that of a longer ending.
int RepeatIndex::node_of_ending(int start, int length) const {
  while (start != 0 && node(node(start).link).length >= length) start = node(start).link;
  return start;
}

void RepeatIndex::add(Token token) {
  Change change{whole_, recent_, none, static_cast<int>(edges_.size()),
                static_cast<int>(old_places_.size())};
  change.split = extend(token);
  recent_ = find(node_of_ending(recent_, std::min(size(), longest_)), token)->to;
  if (window_ >= 0) note_place();
  changes_.push_back(change);
}

void RepeatIndex::note_place() {
  const std::size_t first = old_places_.size();
  for (int at = recent_; node(at).length > shortest_; at = node(at).link) {
    const int old = std::exchange(node(at).last_place, size());
    if (old_places_.size() == first || old_places_.back().place != old)
      old_places_.push_back({old, 0});
    ++old_places_.back().nodes;
  }
}

void RepeatIndex::restore_places(std::size_t first) {
  int at = recent_;
  for (const auto [place, nodes] : std::span(old_places_).subspan(first)) {
    for (int i = 0; i < nodes; ++i, at = node(at).link) node(at).last_place = place;
  }
  old_places_.resize(first);
}

void RepeatIndex::take_back(Token token) {
  const Change change = changes_.back();
  changes_.pop_back();
  restore_places(static_cast<std::size_t>(change.old_places));
  for (; std::ssize(edges_) > change.edges; edges_.pop_back()) {
    const Edge& last = edges_.back();
    node(last.from).first_edge = last.next_of_node;
    bucket(last.from, last.token) = last.next_in_bucket;
  }
  if (change.split != none) {
    const int shorter = whole_ + 1;
    node(change.split).link = node(shorter).link;
    int from = change.whole;
    while (find(from, token) == nullptr) from = node(from).link;
    redirect(from, token, shorter, change.split);
  }
  nodes_.resize(static_cast<std::size_t>(whole_));
  whole_ = change.whole;
  recent_ = change.recent;
}

void RepeatIndex::for_each_follower(int most, std::span<std::int32_t> scratch,
                                    const std::function<void(Token, int)>& visit) const {
  most = std::min({most, longest_, size()});
  if (most < shortest_) return;
  const auto each_edge = [&](int from, const auto& use) {
    for (int i = node(from).first_edge; i != none; i = edge(i).next_of_node)
      use(edge(i), scratch[static_cast<std::size_t>(edge(i).token)]);
  };
  // Whatever has followed a longer ending has followed the shortest one too.
  const int first = node_of_ending(recent_, most);
  const int last = node_of_ending(first, shortest_);
  each_edge(last, [](const Edge& /*edge*/, std::int32_t& length) { length = -1; });
  for (int at = first; at != node(last).link; at = node(at).link) {
    each_edge(at, [&](const Edge& follower, std::int32_t& length) {
      const int in_window =
          window_ < 0 ? most : node(follower.to).last_place - std::max(0, size() - window_);
      length = std::max(length, std::min({node(at).length, most, in_window}));
    });
  }
  each_edge(last, [&](const Edge& follower, std::int32_t length) {
    if (length >= shortest_) visit(follower.token, length);
  });
}

}  // namespace tauloop::internal
