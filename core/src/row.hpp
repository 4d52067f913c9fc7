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
#include <optional>
#include <span>

namespace tauloop::internal {

/// A row of logits that answers questions about its prefixes without being sorted. A prefix is the
/// first tokens in the order of order.hpp, and is named by its last key, its edge. Every edge that
/// is passed in must keep the top token.
///
/// The row keeps four caches. They decide only the speed, and any change to a logit drops them all.
///
///   The index   The maximum of each block of 64 logits, and the top token.
///   The list    The tokens of one prefix, in the order of their ids. It is gathered from
///               the blocks that reach its edge, and a stricter prefix trims it in place.
///   The masses  Each token's mass at one temperature, from a sum over the whole row. A prefix that
///               reaches most blocks is quicker to sum from these than to list.
///   The sums    The last few prefixes' masses, in total and for each chunk, which a draw needs.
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

  /// Becomes a row that holds these tokens alone, and is -inf elsewhere. Throws RowError if a logit
  /// is NaN or +inf.
  void assign(List list);
  void assign(std::span<const Candidate> candidates);

  /// Makes the row its own, and returns all its logits, to be written before anything else is asked
  /// of it. They keep their values if the row was assigned.
  std::span<float> edit();

  /// Changes a logit of an assigned row.
  void set(Token token, float logit) { edit()[static_cast<std::size_t>(token)] = logit; }

  /// Builds the index, which `top` otherwise does. Returns false if the row may hold a NaN or +inf.
  bool index();

  float logit(Token token) const {
    return load_logit(view_.data, view_.dtype, static_cast<std::size_t>(token));
  }

  /// The first token's key. Throws RowError if every token has been banned.
  Key top() {
    if (!indexed_ || top_ < uncut) index_or_throw();
    return top_;
  }

  /// An edge that keeps every token, of which there are `count`. Any but `uncut` has them listed
  /// first, which for a few is far quicker than sums over the whole row.
  Key whole(std::size_t count) const { return count < size_ / 2 ? uncut + 1 : uncut; }

  /// Whether more than one token is above -inf.
  bool offers_choice();

  /// It is valid until the row is next asked about another prefix.
  List list(Key edge);

  std::size_t count(Key edge);
  Mass mass(Key edge, float scale) { return sums(edge, scale).total; }
  Mass sum(Term term, Key edge, float scale);
  Extent extent(Key edge);

  /// Caches the sum that `mass` returns, but not each token's mass. Use it after the step's last
  /// cut: storing those masses takes time, and only a cut would read them.
  void sum_without_storing(Key edge, float scale) { sums(edge, scale, false); }

  /// Writes the mass of each token of the whole row, in whole blocks, and returns their sum.
  Mass write_masses(float scale, float* out);

  /// The edge after the first `count` tokens, or `within` if that keeps no more.
  Key rank_edge(std::size_t count, Key within);

  /// Like `rank_edge`, but quicker, and it may keep a few more tokens.
  Key rough_rank_edge(std::size_t count, Key within);

  /// Whether `rank_edge` for this count is quicker after `mass` has summed the whole row.
  bool is_wide(std::size_t count) const;

  /// The edge where the mass reaches `target`, or `within` if that keeps less. `total` is the mass
  /// of the measured distribution, and guides the search.
  Key mass_edge(Mass target, Mass total, double temperature, Key within);

  /// Draws from a prefix, by inverse CDF in the order of the ids.
  Token draw(Key edge, float scale, std::uint64_t random_bits);

 private:
  /// The list's edge when there is no list. It is stricter than any real one.
  static constexpr Key no_list = ~Key{0};

  struct Sums {
    explicit Sums(std::size_t size) : chunks(size / kernels::chunk_size) {}

    Key edge = 0;
    float scale = 0;
    Mass total = 0;
    Buffer<Mass> chunks;

    /// For a prefix that was summed from the stored masses, its number of tokens. Its chunks are
    /// then those of the row, and not those of its list.
    std::optional<std::size_t> unlisted_count;
  };

  void index_or_throw();
  void drop_caches();

  /// Sets every logit to -inf, and returns them.
  std::span<float> clear();

  /// `entry(i)` gives the i-th of `count` Candidates.
  template <class Entry>
  void assign_entries(std::size_t count, Entry entry);

  /// Fills `reached_blocks_` with the blocks whose maximum is at least `threshold`.
  std::span<const Token> blocks_reaching(float threshold);

  Logits logits_to(Key edge) { return edge == uncut ? view_ : list(edge).logits; }
  std::span<const float> maxima() const { return {maxima_.data(), blocks_}; }
  std::span<Sums> known_sums() {
    return std::span(sums_).first(std::min(sums_made_, sums_.size()));
  }
  const Sums* find_sums(Key edge, float scale);
  Sums& new_sums(Key edge, float scale);
  /// Storing the masses repays its cost only if a later cut or `write_masses` may use them.
  const Sums& sums(Key edge, float scale, bool store_masses = true);
  Sums& sums_from_masses(Key edge);
  Token draw_unlisted(const Sums& summed, Mass point);

  // These are in row_search.cpp, with `rank_edge` and `mass_edge`.
  Key edge_past_rank(std::size_t count, Key within);
  List list_band(Key above, Key below);
  Key extend_head(Sums& head, List band, Selector::Place last);
  std::optional<Key> wide_rank_edge(std::size_t count);
  double gap_leaving(double tail_mass) const;
  std::optional<Key> wide_mass_edge(Mass target, Mass total, double temperature, Key below);

  std::size_t size_;
  std::size_t blocks_;
  Selector& selector_;
  Logits view_;  ///< The caller's logits, or `copy_`.
  Buffer<float> copy_;

  bool indexed_ = false;  ///< If it is false, none of the caches may be used.
  Buffer<float> maxima_;
  Key top_ = 0;
  std::size_t known_finite_ = 0;  ///< So many of the first logits need not be counted.
  Buffer<Token> reached_blocks_;

  Key list_edge_ = no_list;
  std::size_t list_size_ = 0;
  Buffer<float> list_logits_;
  Buffer<Token> list_tokens_;

  float masses_scale_ = 0;  ///< 0 if no masses are stored.
  Buffer<float> masses_;

  /// A step needs at most three at once: the model's, the measured and the sampled distribution's.
  std::array<Sums, 3> sums_;
  std::size_t sums_made_ = 0;
};

}  // namespace tauloop::internal
