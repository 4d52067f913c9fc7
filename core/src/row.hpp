#pragma once

#include "buffer.hpp"
#include "selector.hpp"

#include <tauloop/core/candidates.hpp>
#include <tauloop/core/logits.hpp>
#include <tauloop/internal/half.hpp>
#include <tauloop/internal/mass.hpp>
#include <tauloop/internal/order.hpp>

#include <array>
#include <cstdint>
#include <span>

namespace tauloop::internal {

/// A row of logits that answers questions about its prefixes without being sorted.
///
/// One pass stores the maximum of each block. A prefix is then gathered, from the blocks that reach
/// its edge, into a short list in index order, which later and stricter prefixes trim in place.
/// Every edge that is passed in must keep the top token.
class Row {
 public:
  struct List {
    std::span<const float> logits;
    std::span<const Token> tokens;
  };

  Row(std::size_t size, Selector& selector);

  /// Borrows the row, or copies it if it is masked or holds +inf. Throws RowError for a bad one.
  void load(Logits logits, Mask mask);

  /// Becomes a copy of a prefix of `source`, which may be this row.
  void assign(Row& source, Key edge);

  /// Becomes a row that holds these tokens alone.
  void assign(std::span<const Candidate> candidates);
  void assign(List list);

  /// Builds the index, which `top` otherwise does. Returns false if the row may hold a NaN or +inf.
  bool index();

  /// Changes a logit of an assigned row.
  void set(Token token, float logit);

  /// All the logits of an assigned row, to be changed before anything else is asked of it.
  std::span<float> edit();

  float logit(Token token) const {
    return load_logit(view_.data, view_.dtype, static_cast<std::size_t>(token));
  }

  /// The first token's key. Throws RowError if every token has been banned.
  Key top();

  /// An edge that keeps every token, of which there are `count`. Any but `uncut` has them listed
  /// first, which for a few is far quicker than sums over the whole row.
  Key whole(std::size_t count) const { return count < size_ / 2 ? uncut + 1 : uncut; }

  /// Whether more than one token is above -inf.
  bool offers_choice();

  List list(Key edge);
  std::size_t count(Key edge);
  Mass mass(Key edge, float scale) { return sums(edge, scale).total; }
  Mass sum(Term term, Key edge, float scale);
  Extent extent(Key edge);

  /// The edge after the first `count` tokens, or `within` if that keeps no more.
  Key rank_edge(std::size_t count, Key within);

  /// The edge where the mass reaches `target`, or `within` if that keeps less. `total` is the mass
  /// of the measured distribution, and guides the search.
  Key mass_edge(Mass target, Mass total, double temperature, Key within);

  /// Inverse CDF in index order.
  Token draw(Key edge, float scale, std::uint64_t random_bits);

 private:
  struct Sums {
    explicit Sums(std::size_t size) : chunks(size / kernels::chunk_size) {}

    Key edge = 0;
    float scale = 0;
    Mass total = 0;
    Buffer<Mass> chunks;
  };

  void own();

  /// A threshold that `count` logits are likely to reach, or -inf. It decides only the speed.
  float sampled_bound(std::size_t count);

  Logits logits_to(Key edge) { return edge == uncut ? view_ : list(edge).logits; }
  Key edge_of(Selector::Place place, List list) const;
  const Sums& sums(Key edge, float scale);
  std::span<const float> maxima() const { return {maxima_.data(), blocks_}; }

  std::size_t size_;
  std::size_t blocks_;
  Selector& selector_;
  Logits view_;
  Buffer<float> copy_;

  bool indexed_ = false;
  Buffer<float> maxima_;
  Key top_ = 0;

  Buffer<Token> reached_blocks_;

  Key list_edge_ = 0;
  std::size_t list_size_ = 0;
  Buffer<float> list_logits_;
  Buffer<Token> list_tokens_;

  std::array<Sums, 3> sums_;
  std::size_t sums_made_ = 0;
};

}  // namespace tauloop::internal
