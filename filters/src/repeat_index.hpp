#pragma once

#include <tauloop/core/logits.hpp>

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace tauloop::internal {

/// Finds the tokens that would extend a repeat, in a time that does not grow with the text.
///
/// It is a suffix automaton (Blumer et al., 1985). A node stands for the phrases of the text that
/// end at the same places, which are one phrase and some of its endings. An edge says that those
/// phrases have been followed by a token. A node's link leads to its next shorter ending, so the
/// links from the text's last tokens pass every repeat that the text now ends in.
class RepeatIndex {
 public:
  /// Repeats under `shortest` tokens are not reported, and those over `longest` count as that long.
  /// With a `window` other than -1, only that many of the last tokens are looked at.
  RepeatIndex(int shortest, int longest, int window);

  void add(Token token);
  void take_back(Token token);

  /// Calls `visit` once for each token that has followed an ending of the text before, with the
  /// length of the longest such ending, up to `most`. `scratch` needs an entry for each id.
  void for_each_follower(int most, std::span<std::int32_t> scratch,
                         const std::function<void(Token, int)>& visit) const;

 private:
  static constexpr int none = -1;

  struct Node {
    int length = 0;  ///< Of its longest phrase.
    int link = none;
    int first_edge = none;
    int last_place = 0;  ///< Where its phrases last ended. Kept up only if there is a window.
  };

  /// Edges are only ever added and removed at the back, so each heads both of its lists when it
  /// goes.
  struct Edge {
    int from;
    Token token;
    int to;
    int next_of_node;
    int next_in_bucket;
  };

  /// What one `add` changed.
  struct Change {
    int whole;
    int recent;
    int split;  ///< The node that was split in two, or `none`.
    int edges;
    int old_places;
  };

  /// Neighbours along the links that had the same `last_place`. In a loop that is most of them.
  struct OldPlaces {
    int place;
    int nodes;
  };

  Node& node(int index) { return nodes_[static_cast<std::size_t>(index)]; }
  const Node& node(int index) const { return nodes_[static_cast<std::size_t>(index)]; }
  Edge& edge(int index) { return edges_[static_cast<std::size_t>(index)]; }
  const Edge& edge(int index) const { return edges_[static_cast<std::size_t>(index)]; }
  int size() const { return static_cast<int>(changes_.size()); }

  int& bucket(int from, Token token);
  Edge* find(int from, Token token);
  void add_edge(int from, Token token, int to);
  void redirect(int from, Token token, int old_target, int new_target);
  int extend(Token token);
  int node_of_ending(int start, int length) const;
  void note_place();
  void restore_places(std::size_t first);

  int shortest_;
  int longest_;
  int window_;
  std::vector<Node> nodes_{1};  ///< The first stands for the empty phrase.
  std::vector<Edge> edges_;
  std::vector<int> buckets_;  ///< A hash table of the edges.
  std::vector<Change> changes_;
  std::vector<OldPlaces> old_places_;
  int whole_ = 0;  ///< The node of the whole text.
  /// The node of the last `longest` + 1 tokens. Searches start here, because in a loop the links
  /// from `whole_` are as many as its turns.
  int recent_ = 0;
};

}  // namespace tauloop::internal
