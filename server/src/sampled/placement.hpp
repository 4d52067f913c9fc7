#pragma once

// Which draft belongs to which choice of a reply. llama-server tells the plug-in a sequence's
// choice, but not which of several prompts it has, and prompts that wait for a slot can swap.

#include "completion.hpp"
#include "draft.hpp"

#include <map>
#include <set>
#include <vector>

namespace tauloop::server {

/// Places the choices of one attempt, as each of them ends.
class Placement {
 public:
  struct Place {
    int number;    ///< The index that the client is given.
    Draft* draft;  ///< Null if the plug-in has reported none.
  };

  /// The arguments must outlive it.
  Placement(const Completion& completion, Drafts& drafts);

  /// Whether another prompt equals that of llama-server's choice `given`. Equal prompts get their
  /// random streams in the order in which they start, so their choices are numbered in that order.
  /// Then a seed, or another attempt, puts each text where it was.
  bool may_move(int given) const { return equals_of(given).size() > 1; }

  /// Whether a draft may be that of the choice with this index.
  bool is_for(const Draft& draft, int number) const {
    return draft.start().choice == static_cast<std::uint32_t>(number) % completion_.choices();
  }

  /// `turn` is all that llama-server's choice `given` has said.
  Place place(int given, const Turn& turn);

  void begin_attempt();

 private:
  const std::vector<int>& equals_of(int given) const;
  Draft* best_draft(int given, const Turn& turn);

  const Completion& completion_;
  Drafts& drafts_;
  std::vector<std::vector<int>> groups_;  ///< The numbers of equal prompts.
  std::vector<std::size_t> group_of_;     ///< By prompt.
  std::map<int, Place> places_;           ///< By llama-server's index.
  std::set<int> taken_numbers_;
  std::set<const Draft*> taken_drafts_;
};

}  // namespace tauloop::server
