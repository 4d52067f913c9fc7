#pragma once

// How the blocks that share a row tell each other what they found.
//
// Every word that is sent shows by itself whether it is new, so a reader polls the data directly,
// and an exchange costs one trip through the L2 cache and no fence. Rounds use two buffers in turn.
// That is enough, since no block can start round n + 2 before all have sent round n + 1, which they
// do only after reading round n.

#include "kernel/block.cuh"

namespace tauloop::gpu {

/// The most keys that a team can gather. One word of each member's list holds its length.
inline constexpr int list_capacity = workers - 1;

class Team {
 public:
  __device__ Team(Mailbox* mailboxes, int member, int members)
      : mailboxes_(mailboxes), member_(member), members_(members) {}

  __device__ int member() const { return member_; }
  __device__ int members() const { return members_; }
  __device__ Mailbox& own_mailbox() const { return mailboxes_[member_]; }

  /// Takes each worker's summary. Worker i gets that of the team's warp i, or zeros if there is
  /// none.
  template <class Summary>
  __device__ __forceinline__ Summary share(Summary mine, unsigned round) const {
    const auto words = numerics::bit_cast<Words>(mine.over_warp());
    const std::uint64_t tag = tag_of(round);
    if (lane() == 0)
      send(own_mailbox().summaries[round % 2][warp()], {words.first | tag, words.second | tag});
    if (worker() >= members_ * warps) return {};
    const Words theirs =
        await(mailboxes_[threadIdx.x / warps].summaries[round % 2][threadIdx.x % warps],
              [tag](Words now) { return is_tagged(now.first, tag) && is_tagged(now.second, tag); });
    return numerics::bit_cast<Summary>(Words{theirs.first ^ tag, theirs.second ^ tag});
  }

  struct Gathered {
    unsigned size;  ///< Above `list_capacity` if the keys did not fit, and then there are none.
    Key key;        ///< Worker i has the i-th, in no particular order; or 0.
  };

  /// Joins the members' lists. `keys` has the first `list_capacity` of this member's `count`.
  __device__ __forceinline__ Gathered gather(const Key* keys, unsigned count,
                                             unsigned round) const {
    const std::uint64_t tag = tag_of(round);
    const auto read = [&](unsigned member, unsigned place) {
      return await(mailboxes_[member].lists[round % 2][place],
                   [tag](std::uint64_t now) { return is_tagged(now, tag); }) ^
             tag;
    };
    // Unused words are written too, or an old one's tag would in time come round again.
    const unsigned place = threadIdx.x;
    send(own_mailbox().lists[round % 2][place], tag | (place == list_capacity ? count
                                                       : place < count        ? keys[place]
                                                                              : 0));

    const auto length = lane() < members_ ? static_cast<unsigned>(read(lane(), list_capacity)) : 0U;
    const unsigned end = warp_running_sum(length);
    const unsigned size = __shfl_sync(whole_warp, end, 31);
    unsigned holder = 0;  // The first member whose keys end beyond this place, by bisection.
#pragma unroll
    for (unsigned step = max_members / 2; step > 0; step /= 2)
      holder += __shfl_sync(whole_warp, end, holder + step - 1) <= place ? step : 0;
    const unsigned start = __shfl_sync(whole_warp, end - length, holder);
    return {size, size <= list_capacity && place < size ? read(holder, place - start) : 0};
  }

  /// What `sum` needs from global memory. Asking early hides the wait.
  __device__ __forceinline__ Words sums_seen(unsigned round) const {
    return own_mailbox().sums_seen[round % 2][worker()];
  }

  /// Worker i gets the sum of the tallies of every member's worker i.
  ///
  /// The members add to two words that are never cleared, so this round's sum is the change since
  /// the last. The top bits of each word count the members that have added to it.
  __device__ __forceinline__ Tally sum(Tally mine, Words seen, unsigned round) const {
    constexpr int count_shift = 37;  // Above the sum of 32 members' low halves of a mass.
    constexpr int arrival_shift = 58;
    constexpr std::uint64_t arrival = std::uint64_t{1} << arrival_shift;
    Words& sums = mailboxes_[0].sums[round % 2][worker()];
    add(sums.first, arrival | mine.count << count_shift | (mine.mass & 0xFFFFFFFF));
    add(sums.second, arrival | mine.mass >> 32);
    const auto all = static_cast<std::uint64_t>(members_);
    const Words now = await(sums, [&](Words words) {
      return (words.first - seen.first) >> arrival_shift == all &&
             (words.second - seen.second) >> arrival_shift == all;
    });
    own_mailbox().sums_seen[round % 2][worker()] = now;
    const std::uint64_t first = (now.first - seen.first) % arrival;
    return {((now.second - seen.second) << 32) + first % (std::uint64_t{1} << count_shift),
            first >> count_shift};
  }

 private:
  static constexpr int tag_shift = 62;

  /// About a minute of polling. A member that has not come by then never will, and stopping the
  /// kernel with an error is better than hanging the device.
  static constexpr unsigned most_polls = 1U << 27;

  /// It differs from the buffer's last three tags, and at first from a cleared buffer's.
  __device__ static std::uint64_t tag_of(unsigned round) {
    return std::uint64_t{round / 2 + 1} << tag_shift;
  }
  __device__ static bool is_tagged(std::uint64_t word, std::uint64_t tag) {
    return (word ^ tag) >> tag_shift == 0;
  }

  template <class T, class IsNew>
  __device__ __forceinline__ static T await(const T& place, IsNew is_new) {
#pragma unroll 1
    for (unsigned polls = 0;; ++polls) {
      if (const T now = receive(place); is_new(now)) return now;
      if (polls == most_polls) __trap();
    }
  }

  // cuda::atomic_ref has no form that moves two words with one instruction.
  __device__ static void send(std::uint64_t& place, std::uint64_t word) {
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(&place), "l"(word) : "memory");
  }
  __device__ static void send(Words& place, Words words) {
    asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(&place), "l"(words.first),
                 "l"(words.second)
                 : "memory");
  }
  __device__ static void add(std::uint64_t& place, std::uint64_t word) {
    asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" ::"l"(&place), "l"(word) : "memory");
  }
  __device__ static std::uint64_t receive(const std::uint64_t& place) {
    std::uint64_t word;
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(word) : "l"(&place) : "memory");
    return word;
  }
  __device__ static Words receive(const Words& place) {
    Words words;
    asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(words.first), "=l"(words.second)
                 : "l"(&place)
                 : "memory");
    return words;
  }

  Mailbox* mailboxes_;  ///< The first member's, and then the others'.
  int member_;
  int members_;
};

}  // namespace tauloop::gpu
