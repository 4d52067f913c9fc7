#pragma once

// The workers' answers about ranges of keys: their mass, where it reaches a target, and the draw.
// All workers call each of these.

#include "kernel/query.cuh"

namespace tauloop::gpu {

/// Lets several neighbouring workers share the comparisons of one entry of a short list.
class ListSharing {
 public:
  __device__ explicit ListSharing(int size)
      : size_(size), shift_((size <= workers / 2 ? 1 : 0) + (size <= workers / 4 ? 1 : 0)) {}

  __device__ int entry() const { return worker() >> shift_; }
  __device__ bool is_first_of_entry() const { return entry() < size_ && share() == 0; }

  /// The sum of `term(other)` over all the entries.
  template <class T, class Term>
  __device__ __forceinline__ T sum(Term term) const {
    T sum = 0;
    if (entry() < size_) {
#pragma unroll 4
      for (int other = share(); other < size_; other += 1 << shift_) sum += term(other);
    }
    if (shift_ >= 1) sum += __shfl_xor_sync(whole_warp, sum, 1);
    if (shift_ >= 2) sum += __shfl_xor_sync(whole_warp, sum, 2);
    return sum;
  }

 private:
  __device__ int share() const { return worker() & ((1 << shift_) - 1); }

  int size_;
  int shift_;  ///< log2 of the workers for each entry: 1, 2 or 4, as many as there is room for.
};

class Prefixes {
 public:
  __device__ __forceinline__ void scan() {
    const RowMax mine = context().slice.scan();
    own_top_ = mine.top;
    BlockSum<RowMax>::put(context().team.share(mine, query().round));
  }

  __device__ __forceinline__ void tally_row() {
    const internal::Term term = query().term;
    const float top = query().top;
    const float scale = query().scale;
    Tally mine{};
    if (term == internal::Term::mass && query().range.low == internal::uncut) {
      mine.mass =
          Slice(context().slice).mass(top, scale);  // The lead knows the count from the scan.
    } else if (term == internal::Term::mass) {
      for_each([&](Key /*key*/, float logit) {
        mine = mine + Tally{internal::mass_of(logit, top, scale), 1};
      });
    } else {
      for_each([&](Key /*key*/, float logit) {
        mine.mass += internal::term_of(term, logit, top, scale);
      });
    }
    const Tally of_part = context().team.share(mine, query().round);
    part_mass() = of_part.mass;
    BlockSum<Tally>::put(of_part);
  }

  __device__ __forceinline__ void tally_list() const {
    BlockSum<Tally>::put(own_listed(query().term));
  }

  __device__ __forceinline__ void span() const {
    Span mine{};
    for_each([&](Key key, float /*logit*/) { mine = mine + Span::of(key); });
    BlockSum<Span>::put(context().team.share(mine, query().round));
  }

  __device__ __forceinline__ void histogram() const {
    const Words seen = context().team.sums_seen(query().round);
    const Tally bin = context().team.sum(own_bin(), seen, query().round);
    const Mass target = query().target;
    const auto count = static_cast<unsigned>(bin.count);
    const unsigned count_before = sum_before(count);
    const bool by_mass = query().scale != 0;
    const Mass weight = by_mass ? bin.mass : count;
    const Mass before = by_mass ? sum_before(weight) : count_before;
    if (reaches(target, before, weight)) {
      answer().crossing = {worker(), count_before, count, before};
    } else if (worker() == workers - 1 && before + weight < target) {
      answer().crossing = {-1, count_before + count, 0, before + weight};
    }
  }

  __device__ __forceinline__ void gather() const {
    Key* keys = in_shared<List>().keys;
    unsigned& taken = in_shared<Counters>().values[0];
    for_each([&](Key key, float /*logit*/) {
      if (const unsigned place = atomicAdd(&taken, 1); place < list_capacity) keys[place] = key;
    });
    sync_workers();
    const auto [size, key] = context().team.gather(keys, taken, query().round);
    Words* unsorted = in_shared<Scratch>().entries;
    unsorted[worker()].first = key;
    sync_workers();
    if (worker() == 0) {
      taken = 0;
      answer().list_size = size;
    }
    if (size > list_capacity) return;

    const ListSharing sharing(static_cast<int>(size));
    const Key own = unsorted[sharing.entry()].first;
    const auto rank =
        sharing.sum<unsigned>([&](int other) { return unsorted[other].first > own ? 1U : 0U; });
    if (sharing.is_first_of_entry()) keys[rank] = own;
    if (threadIdx.x >= size) keys[worker()] = 0;  // Below every range.
  }

  __device__ __forceinline__ void find_in_list() const {
    const Mass mass = own_listed(internal::Term::mass).mass;
    if (reaches(query().target, sum_before(mass), mass))
      answer().key = in_shared<List>().keys[worker()];
  }

  /// A draw goes through the survivors in the order of their ids, as it does on the CPU.
  __device__ __forceinline__ void draw_from_list() const {
    const Key* keys = in_shared<List>().keys;
    Words* ids_and_masses = in_shared<Scratch>().entries;
    const Tally mine = own_listed(internal::Term::mass);
    ids_and_masses[worker()] = {static_cast<std::uint64_t>(internal::token_of(keys[worker()])),
                                mine.mass};
    BlockSum<Tally>::put(mine);
    sync_workers();
    const Tally kept = BlockSum<Tally>::total();
    const ListSharing sharing(static_cast<int>(kept.count));
    const Words own = ids_and_masses[sharing.entry()];
    const auto before = sharing.sum<Mass>([&](int other) {
      const Words theirs = ids_and_masses[other];
      return static_cast<Token>(theirs.first) < static_cast<Token>(own.first) ? theirs.second : 0;
    });
    const Mass target = internal::scale_bits(query().random_bits, kept.mass) + 1;
    if (sharing.is_first_of_entry() && reaches(target, before, own.second))
      answer().key = keys[sharing.entry()];
  }

  /// The masses that `tally_row` left say in which warp's part of the row the token lies. The block
  /// that has that part then shares it among all its workers.
  __device__ __forceinline__ void draw_from_row() const {
    Answer::Crossing& found = answer().crossing;
    if (const Mass before = sum_before(part_mass()); reaches(query().target, before, part_mass()))
      found = {worker(), 0, 0, before};
    sync_workers();
    if (found.bin / warps != context().team.member()) return;

    const Slice slice = context().slice;
    const int run = (slice.part_size() + workers - 1) / workers;
    const int part_start = found.bin % warps * slice.part_size();
    const int begin = part_start + worker() * run;
    const int end = min(begin + run, part_start + slice.part_size());
    const auto key_at = [&](int cell) {
      return internal::key_of(slice.cells[cell], slice.first + cell);
    };
    const auto mass_at = [&, low = query().range.low, top = query().top,
                          scale = query().scale](int cell) {
      const Mass mass = internal::mass_of(slice.cells[cell], top, scale);
      return key_at(cell) >= low ? mass : 0;
    };
    Mass mine = 0;
#pragma unroll 2
    for (int cell = begin; cell < end; ++cell) mine += mass_at(cell);
    Mass passed = found.weight_before + sum_before(mine);
    const Mass target = query().target;
    if (!reaches(target, passed, mine)) return;
    int cell = begin;
    while (cell + 1 < end && (passed += mass_at(cell)) < target) ++cell;
    answer().key = key_at(cell);
  }

 private:
  struct Scratch {
    Words entries[workers];
  };

  __device__ static const Query& query() { return in_shared<Query>(); }
  __device__ static Answer& answer() { return in_shared<Answer>(); }
  __device__ static const RowContext& context() { return in_shared<RowContext>(); }

  /// For worker i: what the team's warp i summed for the last `tally_row`. Only `draw_from_list`,
  /// after which no step needs it, uses the same word.
  __device__ static Mass& part_mass() { return in_shared<Scratch>().entries[worker()].second; }

  /// Calls `visit(key, logit)` for each of this worker's tokens in the query's range.
  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
    const KeyRange range = query().range;
    if (own_top_ < range.low) return;
    // The key just below those of logit 0 stands for -0, which as a float equals it.
    const bool high_splits_ties =
        internal::token_of(range.high) != 0 || internal::logit_of(range.high) == 0;
    const bool splits_ties = internal::token_of(range.low) != internal::last_index ||
                             (range.high < own_top_ && high_splits_ties);
    Slice(context().slice).for_each(range.low, range.high, splits_ties, visit);
  }

  /// The term of this worker's entry of the list, or zeros if that is outside the query's range.
  __device__ __forceinline__ static Tally own_listed(internal::Term term) {
    const Key key = in_shared<List>().keys[worker()];
    if (key < query().range.low) return {};
    return {internal::term_of(term, internal::logit_of(key), query().top, query().scale), 1};
  }

  /// Sorts the slice into the query's bins, and gives worker i bin i.
  __device__ __forceinline__ Tally own_bin() const {
    unsigned* counts = in_shared<Counters>().values;
    unsigned* low_halves = counts + workers;  // Shared memory has no quick 64-bit atomic sum.
    unsigned* high_halves = low_halves + workers;
    const KeyRange range = query().range;
    const Bins bins = query().bins;
    const float top = query().top;
    const float scale = query().scale;
    if (query().only_maxima) {
      if (own_top_ >= range.low)
        atomicAdd(&counts[bins.of(range, own_top_, internal::logit_of(own_top_))], 1);
    } else {
      for_each([&](Key key, float logit) {
        const int bin = bins.of(range, key, logit);
        atomicAdd(&counts[bin], 1);
        if (scale == 0) return;
        const Mass mass = internal::mass_of(logit, top, scale);
        const Mass low_sum = Mass{atomicAdd(&low_halves[bin], static_cast<unsigned>(mass))} + mass;
        atomicAdd(&high_halves[bin], static_cast<unsigned>(low_sum >> 32));
      });
    }
    sync_workers();
    const int own = worker();
    const Tally bin{Mass{high_halves[own]} << 32 | low_halves[own], counts[own]};
    counts[own] = low_halves[own] = high_halves[own] = 0;
    return bin;
  }

  Key own_top_ = 0;  ///< The highest key among this worker's cells.
};

}  // namespace tauloop::gpu
