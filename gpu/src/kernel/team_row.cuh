#pragma once

#include "kernel/query.cuh"

namespace tauloop::gpu {

/// The row as the lead thread sees it. It gives the answers that the CPU's Row gives, by asking the
/// workers.
///
/// Invariant: every member of a team makes the same calls with the same arguments, since each
/// exchange waits for all of them. So no decision here may depend on the member's own slice.
class TeamRow {
 public:
  /// It is in shared memory, to spare registers.
  __device__ static TeamRow& of_block() { return in_shared<TeamRow>(); }

  __device__ Rounds& rounds() { return rounds_; }
  __device__ static Query& query() { return in_shared<Query>(); }

  /// Sets the workers going. The lead may do other work until it calls `finish`.
  __device__ __forceinline__ static void start(QueryKind what) {
    query().kind = what;
    sync_block();
  }
  __device__ __forceinline__ static void finish() { sync_block(); }

  __device__ __forceinline__ static void ask(QueryKind what) {
    start(what);
    finish();
  }

  /// For the queries that end in a scan. Call `finish_scan` afterwards.
  __device__ __forceinline__ void start_scan(QueryKind what) {
    query().round = rounds_.summaries++;
    start(what);
    listed_from_ = tallied_edge_ = nothing;
  }

  __device__ __forceinline__ void finish_scan() {
    finish();
    const RowMax row_max = BlockSum<RowMax>::total();
    row_max_ = row_max;
    query().top = internal::logit_of(row_max.top);
  }

  __device__ Key top() const { return row_max_.top; }
  __device__ unsigned allowed() const { return static_cast<unsigned>(row_max_.allowed); }

  __device__ __forceinline__ Tally tally(Key edge, float scale) {
    if (edge == top()) return only_top();
    if (edge != tallied_edge_ || scale != tallied_scale_) tally_anew(edge, scale);
    return tallied_;
  }

  __device__ __forceinline__ Mass mass(Key edge, float scale) { return tally(edge, scale).mass; }

  __device__ __forceinline__ unsigned count(Key edge) {
    return edge == internal::uncut ? allowed() : static_cast<unsigned>(tally(edge, 1).count);
  }

  __device__ __forceinline__ Mass sum(internal::Term term, Key edge, float scale) {
    parts_are_tallied_ = false;
    return ask_for_tally(term, edge, scale).mass;
  }

  __device__ __forceinline__ internal::Extent extent(Key edge) {
    return {count(edge), query().top - internal::logit_of(span_of({edge, top()}).low)};
  }

  __device__ __forceinline__ Key rank_edge(std::size_t count, Key within) {
    if (count == 1) return top();
    if (count >= allowed()) return within;
    return search({.target = count,
                   .scale = 0,
                   .within = within,
                   .first_depth = rank_window,
                   .second_depth = FLT_MAX});
  }

  __device__ __forceinline__ Key mass_edge(Mass target, Mass total, double temperature,
                                           Key within) {
    if (target <= only_top().mass) return top();
    // The tokens beyond the edge have `total - target` between them, and none has more than the one
    // at the edge. So that one has at least this mass divided by their number.
    const float scale = internal::scale_of(temperature);
    const float spare_bits = internal::mass_bits - __log2f(static_cast<float>(total - target + 1));
    return search(
        {.target = target,
         .scale = scale,
         .within = within,
         .first_depth = __fdividef(spare_bits + usual_tail_bits, scale),
         .second_depth = __fdividef(spare_bits + __log2f(static_cast<float>(allowed())), scale)});
  }

  struct Drawn {
    Key key;  ///< May be 0 in the members whose slices do not hold the token.
    Tally kept;
  };

  __device__ __forceinline__ Drawn draw(Key edge, float scale, std::uint64_t random_bits) {
    if (edge == top()) return {edge, only_top()};
    if (edge >= listed_from_) {
      query().range.low = edge;
      query().scale = scale;
      query().random_bits = random_bits;
      return {ask_for_key(QueryKind::draw_from_list), BlockSum<Tally>::total()};
    }
    if (edge != tallied_edge_ || scale != tallied_scale_ || !parts_are_tallied_)
      tally_anew(edge, scale);
    query().range.low = edge;
    query().scale = scale;
    query().target = internal::scale_bits(random_bits, tallied_.mass) + 1;
    return {ask_for_key(QueryKind::draw_from_row), tallied_};
  }

  /// Brings the first `count` tokens of a prefix, which must have that many, into the list a few at
  /// a time. For each lot it sets the query's `ranks`, and calls `visit`.
  template <class Visit>
  __device__ __forceinline__ void in_order(int count, Key within, Visit visit) {
    Key last = top() + 1;
#pragma unroll 1
    for (int first = 0; first < count; first += ranked_at_once) {
      const int end = min(count, first + ranked_at_once);
      const Key edge = rank_edge(static_cast<std::size_t>(end), within);
      const bool is_listed = edge >= listed_from_;
      if (!is_listed) gather({edge, last - 1});
      query().ranks = {first, is_listed ? first : 0, end - first, internal::logit_of(last)};
      visit();
      last = edge;
    }
  }

 private:
  static constexpr Key nothing = ~Key{0};

  /// How far below the top a search by rank looks first, in logits. It makes bins of an eighth.
  static constexpr float rank_window = 31;

  /// A search by mass first assumes that the tokens beyond the edge weigh at most as much as 2^14
  /// like the one at the edge, which leaves most tokens unvisited. With less, a model's flattest
  /// rows need a second search; with more, every row visits more tokens.
  static constexpr float usual_tail_bits = 14;

  /// A list is sorted by comparing each key with each, so a long one costs more than a histogram.
  static constexpr unsigned short_list = 128;

  /// The first key from `within` up at which the weight reaches `target`, or else `within`.
  struct Search {
    Mass target;
    float scale;  ///< As Query::scale.
    Key within;
    /// How far below the top to look first and second, in logits. They decide only the speed.
    float first_depth;
    float second_depth;
  };

  __device__ static Tally only_top() { return {Mass{1} << internal::mass_bits, 1}; }
  __device__ static Answer& answer() { return in_shared<Answer>(); }

  __device__ __forceinline__ static Key ask_for_key(QueryKind what) {
    answer().key = 0;
    ask(what);
    return answer().key;
  }

  __device__ __forceinline__ Tally ask_for_tally(internal::Term term, Key edge, float scale) {
    const bool is_listed = edge >= listed_from_;
    query().term = term;
    query().range = {edge, top()};
    query().scale = scale;
    if (!is_listed) query().round = rounds_.summaries++;
    ask(is_listed ? QueryKind::tally_list : QueryKind::tally_row);
    return BlockSum<Tally>::total();
  }

  __device__ __forceinline__ void tally_anew(Key edge, float scale) {
    tallied_ = ask_for_tally(internal::Term::mass, edge, scale);
    if (edge == internal::uncut) tallied_.count = allowed();
    tallied_edge_ = edge;
    tallied_scale_ = scale;
    parts_are_tallied_ = edge < listed_from_;
  }

  /// The lowest and highest keys that tokens have in a range. `high` is 0 if there are none.
  __device__ __forceinline__ KeyRange span_of(KeyRange range) {
    query().range = range;
    query().round = rounds_.summaries++;
    ask(QueryKind::span);
    const Span span = BlockSum<Span>::total();
    return {span.lowest(), span.highest};
  }

  /// Returns whether the tokens fitted into the list.
  __device__ __forceinline__ bool gather(KeyRange range) {
    query().range = range;
    query().round = rounds_.lists++;
    ask(QueryKind::gather);
    const bool fitted = answer().list_size <= list_capacity;
    listed_from_ = fitted && range.high >= top() ? range.low : nothing;
    return fitted;
  }

  /// The key at which the list's weight reaches `target`, or 0.
  __device__ __forceinline__ static Key find_in_list(Mass target, float scale) {
    if (scale == 0) return target <= list_capacity ? in_shared<List>().keys[target - 1] : 0;
    query().range.low = internal::uncut;
    query().scale = scale;
    query().target = target;
    return ask_for_key(QueryKind::find_in_list);
  }

  /// Finds the bin in which the weight reaches `target`, and narrows `range` to it if there is one.
  __device__ __forceinline__ Answer::Crossing narrow(KeyRange& range, Mass target, float scale,
                                                     bool only_maxima) {
    const Bins bins = Bins::over(range);
    query().range = range;
    query().bins = bins;
    query().scale = scale;
    query().target = target;
    query().only_maxima = only_maxima;
    query().round = rounds_.sums++;
    ask(QueryKind::histogram);
    const Answer::Crossing crossing = answer().crossing;
    if (crossing.bin >= 0) range = bins.keys_in(range, crossing.bin);
    return crossing;
  }

  /// The lowest key within `depth` of the top logit.
  __device__ static Key edge_at_depth(float depth) {
    return internal::key_of(fmaxf(query().top - fmaxf(depth, 0), -FLT_MAX), internal::last_index);
  }

  __device__ __forceinline__ Key search(Search wanted) {
    const Key listed_from = listed_from_;
    if (listed_from != nothing) {
      const Key found = find_in_list(wanted.target, wanted.scale);
      if (found != 0 || listed_from <= wanted.within) return numerics::max(found, wanted.within);
    }
    KeyRange range{numerics::max(wanted.within, edge_at_depth(wanted.first_depth)), top()};
    if (wanted.scale == 0) {
      // If k workers have a token at or above some key, the row has k too, and seldom many more.
      // This finds such a key without a pass over the slice.
      KeyRange bin = range;
      if (narrow(bin, wanted.target, 0, true).bin >= 0) {
        range.low = bin.low;
        if (wanted.target <= short_list && gather(range)) return find_in_list(wanted.target, 0);
      }
    }
    return search_by_histograms(wanted, range);
  }

  /// Narrows `range` down until its tokens fit into the list. If the edge turns out to lie below
  /// the range, it goes on there.
  __device__ __forceinline__ Key search_by_histograms(Search wanted, KeyRange range) {
    // 16-bit logits have few values, so a crowded bin is mostly ties, which only their ids can
    // separate.
    bool expects_ties = in_shared<RowContext>().source.dtype != Dtype::float32;
    Mass weight_above = 0;
    unsigned count_above = 0;
#pragma unroll 1
    for (;;) {
      const Answer::Crossing crossing =
          narrow(range, wanted.target - weight_above, wanted.scale, false);
      weight_above += crossing.weight_before;
      count_above += crossing.count_before;
      bool is_loose = false;  // The tokens may fill a tiny part of the range.
      if (crossing.bin < 0) {
        if (range.low <= wanted.within) return wanted.within;
        const Key second = edge_at_depth(wanted.second_depth);
        range = {second < range.low ? numerics::max(second, wanted.within) : wanted.within,
                 range.low - 1};
        is_loose = range.low == internal::uncut;
      } else if (crossing.count_in_bin > short_list) {
        is_loose = expects_ties;
        expects_ties = true;
      } else {
        // With the whole prefix in the list, the rest of the step needs no more exchanges.
        const bool takes_all = count_above + crossing.count_in_bin <= short_list;
        gather({range.low, takes_all ? top() : range.high});
        return find_in_list(wanted.target - (takes_all ? 0 : weight_above), wanted.scale);
      }
      if (is_loose) {
        const KeyRange tight = span_of(range);
        if (tight.high == 0) return wanted.within;
        range = tight;
      }
    }
  }

  Rounds rounds_;
  RowMax row_max_;
  /// The list holds every token from this key up. It is `nothing` if the list is no prefix.
  Key listed_from_;
  /// The last tally of a mass, since a step often needs the same one several times.
  Key tallied_edge_;
  float tallied_scale_;
  bool parts_are_tallied_;  ///< The workers still have that mass for each warp's part.
  Tally tallied_;
};

}  // namespace tauloop::gpu
