// `_Sequences`: what the adapters share. An adapter draws and accepts each token itself, and makes
// the host take it. The host can still drop that token or force another, and `follow` then puts
// things right.

#include "../arguments.hpp"
#include "../vocabulary.hpp"
#include "batch.hpp"
#include "layout.hpp"

#include <tauloop/core/sampler.hpp>

#include <nanobind/stl/tuple.h>

#include <cmath>
#include <deque>
#include <tuple>

namespace tauloop::python {
namespace {

using Draw = HostedBatch::Draw;
using Tokens = std::vector<Token>;

/// A host takes back no more tokens than this at once.
constexpr std::size_t most_taken_back = 64;

struct Hosted {
  std::string config;  ///< As JSON.
  Pipeline pipeline;
  Tokens tokens;  ///< The prompt and all that has followed it.
  Tokens ends;    ///< Those at which the host ends a text.
  bool reports_distribution = false;
  std::size_t known_at_start = 0;          ///< Rows for fewer tokens than this are thrown away.
  std::deque<SequenceState> earlier = {};  ///< The state before each of the last tokens.
  bool should_stop = false;                ///< The loop guard asked for that at its last token.
  std::vector<std::byte> saved = {};       ///< Its state, while it is in no slot.

  void add(const SequenceState& before, const Step& step) {
    tokens.push_back(step.token);
    if (earlier.size() == most_taken_back) earlier.pop_front();
    earlier.push_back(before);
    should_stop = step.should_stop;
  }
};

class Sequences {
 public:
  /// It keeps the last `most_departed` sequences that have left their slots, for `resume`.
  Sequences(int vocab_size, int slots, nb::handle vocabulary, std::optional<int> cuda,
            std::size_t most_departed)
      : batch_(vocab_size, slots, cuda.value_or(on_cpu)),
        vocabulary_(vocabulary),
        slots_(static_cast<std::size_t>(slots)),
        most_departed_(most_departed) {}

  void start(int slot, nb::handle settings, nb::handle prompt, std::uint64_t seed,
             std::uint64_t stream, nb::handle ends, bool reports_distribution) {
    const Config config = config_from(settings);
    Hosted hosted{config.json(), vocabulary_.bind(config), tokens_from(prompt),
                  real(tokens_from(ends)), reports_distribution};
    hosted.known_at_start = hosted.tokens.size();
    const Tokens history = real(hosted.tokens);
    leave(slot);
    join(slot, std::move(hosted), {.pipeline = {}, .seed = {seed, stream}, .history = history});
  }

  /// Goes on with a sequence that the host has pre-empted. Returns false if there is none. Its old
  /// slot may not have been used again yet, or may hold a twin that is running.
  bool resume(int slot, nb::handle settings, nb::handle given, std::uint64_t seed) {
    const std::string config = config_from(settings).json();
    const Tokens tokens = tokens_from(given);
    std::optional<Hosted> best;
    std::pair<bool, std::size_t> best_distance;
    const auto consider = [&](const Hosted& each, int its_slot) {
      const std::size_t ahead = each.tokens.size() - tokens.size();
      if (each.tokens.size() < tokens.size() || ahead >= each.earlier.size() ||
          each.config != config || !std::equal(tokens.begin(), tokens.end(), each.tokens.begin()))
        return;
      const std::pair distance(each.earlier.back().seed.value != seed, ahead);
      if (best && distance >= best_distance) return;
      best = each;
      best_distance = distance;
      if (its_slot >= 0) best->saved = batch_.save(its_slot);
    };
    for (int other = 0; other < std::ssize(slots_); ++other) {
      if (const auto& each = at(other)) consider(*each, other);
    }
    for (const Hosted& each : departed_) consider(each, -1);
    if (!best) return false;
    leave(slot);
    best->known_at_start = tokens.size();
    put(slot, *std::move(best));
    follow(slot, tokens.size(), tokens.back(), nb::none());
    return true;
  }

  void leave(int slot) {
    if (!at(slot)) return;
    if (most_departed_ == 0) {
      batch_.leave(slot);
      return at(slot).reset();
    }
    if (departed_.size() == most_departed_) departed_.pop_front();
    departed_.push_back(take(slot));
  }

  Tokens tokens(int slot) { return occupied(slot).tokens; }
  bool is_on_cuda(int slot) const { return batch_.is_on_cuda(slot); }

  /// Makes a sequence the host's, which has this length and last token, and otherwise our tokens.
  /// If only the last differs and `row` has that step's logits, the host's token is accepted in
  /// place of ours, and its step returned. Otherwise what the host put in counts as prompt.
  std::optional<PythonStep> follow(int slot, std::size_t length, Token last, nb::handle row) {
    Hosted& ours = occupied(slot);
    const bool has_last =
        length > 0 && length <= ours.tokens.size() && ours.tokens[length - 1] == last;
    if (is_in_step(ours, length, last)) return std::nullopt;
    const std::size_t kept = std::min(ours.tokens.size(), has_last ? length : length - 1);
    const std::size_t dropped = ours.tokens.size() - kept;
    const bool can_roll_back = dropped <= ours.earlier.size();
    ours.should_stop = false;
    ours.tokens.resize(kept);
    if (dropped > 0 && can_roll_back) {
      batch_.roll_back(slot, ours.earlier[ours.earlier.size() - dropped]);
      ours.earlier.resize(ours.earlier.size() - dropped);
    }
    if (has_last && can_roll_back) return std::nullopt;  // The usual case under speculation.

    Sampler sampler(ours.pipeline, batch_.vocab_size());
    sampler.load(batch_.save(slot));
    std::optional<PythonStep> step;
    if (!can_roll_back) {
      sampler.reset(sampler.state().seed);
      sampler.add_prompt(real(ours.tokens));
    } else if (!row.is_none() && kept + 1 == length) {
      step = accept(sampler, ours, row, last);
    }
    if (!step) {
      ours.earlier.clear();
      ours.tokens.resize(length, no_token);
      ours.tokens.back() = last;
      if (!has_last) sampler.add_prompt(real({last}));
    }
    Hosted moved = take(slot);
    moved.saved = sampler.save();
    put(slot, std::move(moved));
    return step;
  }

  /// One step of a host whose row i is always slot i. `live` says which rows still need a token,
  /// and each of those gets its Step appended to its list in `steps`. Returns each row's token.
  nb::object choose_for_rows(nb::handle logits, const std::vector<bool>& live,
                             const nb::list& steps) {
    std::vector<std::int64_t> tokens(live.size());
    std::vector<Draw> draws;
    for (int row = 0; row < std::ssize(live); ++row) {
      const auto place = static_cast<std::size_t>(row);
      if (!live[place]) continue;
      tokens[place] = ending(logits, row, row);
      if (tokens[place] == no_token) draws.push_back({row, row});
    }
    draw(logits, draws);
    for (const Draw& each : draws) {
      if (const auto status = static_cast<RowStatus>(each.step.status); status != RowStatus::ok) {
        const char* cause = status == RowStatus::nan_logit ? " holds a NaN" : " allows no token";
        const std::string message = "row " + std::to_string(each.row) + " of the logits" + cause;
        PyErr_SetString(nb::module_::import_("tauloop._core").attr("RowError").ptr(),
                        message.c_str());
        throw nb::python_error();
      }
      tokens[static_cast<std::size_t>(each.row)] = each.step.token;
      nb::borrow<nb::list>(steps[each.row]).append(each.step);
    }
    return as_array(std::move(tokens));
  }

  /// For such a host: the live rows whose last token is not the one that we chose.
  std::vector<int> overruled(const Tokens& last, const std::vector<bool>& live) {
    std::vector<int> rows;
    for (std::size_t row = 0; row < std::min(last.size(), live.size()); ++row) {
      const Hosted& ours = occupied(static_cast<int>(row));
      if (live[row] && !has_ended(ours, last[row]) && ours.tokens.back() != last[row])
        rows.push_back(static_cast<int>(row));
    }
    return rows;
  }

  /// One step of vLLM's. Returns the rows that have a token, those tokens, and by row the logits of
  /// the distributions that were asked for. A bad row gets none, and is left to the host.
  std::tuple<nb::object, nb::object, nb::dict> choose_for_layout(nb::handle logits,
                                                                 Layout::Table table) {
    const Layout layout(std::move(table));
    std::vector<std::int64_t> rows;
    std::vector<std::int64_t> tokens;
    nb::dict distributions;
    std::vector<int> next;
    for (int row = 0; row < layout.rows(); ++row) {
      const auto& ours = at(layout.slot(row));
      if (!ours || layout.is_draft(row) || layout.length(row) < ours->known_at_start) continue;
      follow(layout.slot(row), layout.length(row), layout.last(row), nb::none());
      next.push_back(row);
    }
    for (std::vector<Draw> draws; !next.empty(); draws.clear()) {
      for (const int row : std::exchange(next, {})) {
        if (const Token end = ending(logits, row, layout.slot(row)); end != no_token) {
          rows.push_back(row);
          tokens.push_back(end);
          continue;
        }
        draws.push_back({row, layout.slot(row)});
        if (!occupied(layout.slot(row)).reports_distribution) continue;
        std::vector<float> filtered(static_cast<std::size_t>(batch_.vocab_size()), NAN);
        batch_.filter(logits, draws.back(), filtered.data());
        if (!std::isnan(filtered[0])) distributions[nb::int_(row)] = as_array(std::move(filtered));
      }
      draw(logits, draws);
      for (const auto& [row, slot, step] : draws) {
        if (step.status != static_cast<int>(RowStatus::ok)) continue;
        rows.push_back(row);
        tokens.push_back(step.token);
        // The next row counts only if it follows the token just drawn.
        if (row + 1 < layout.rows() && layout.is_draft(row + 1) &&
            layout.last(row + 1) == step.token)
          next.push_back(row + 1);
      }
    }
    return {as_array(std::move(rows)), as_array(std::move(tokens)), distributions};
  }

 private:
  std::optional<Hosted>& at(int slot) { return slots_.at(static_cast<std::size_t>(slot)); }

  Hosted& occupied(int slot) {
    std::optional<Hosted>& hosted = at(slot);
    if (!hosted) throw InputError("slot " + std::to_string(slot) + " is empty");
    return *hosted;
  }

  /// Leaves out ids beyond the vocabulary, which stand for images and the like.
  Tokens real(Tokens tokens) const {
    std::erase_if(tokens, [&](Token token) { return token < 0 || token >= batch_.vocab_size(); });
    return tokens;
  }

  static bool has_ended(const Hosted& ours, Token last) {
    return ours.should_stop && std::ranges::count(ours.ends, last) > 0;
  }

  static bool is_in_step(const Hosted& ours, std::size_t length, Token last) {
    return length == 0 || (length == ours.tokens.size() && ours.tokens.back() == last) ||
           (length > ours.tokens.size() && has_ended(ours, last));
  }

  void join(int slot, Hosted hosted, Request request) {
    request.pipeline = hosted.pipeline;
    batch_.join(slot, request, hosted.config, hosted.reports_distribution);
    at(slot) = std::move(hosted);
  }

  Hosted take(int slot) {
    Hosted hosted = std::move(occupied(slot));
    at(slot).reset();
    hosted.saved = batch_.save(slot);
    batch_.leave(slot);
    return hosted;
  }

  void put(int slot, Hosted hosted) {
    const std::vector<std::byte> saved = std::exchange(hosted.saved, {});
    join(slot, std::move(hosted), {.pipeline = {}, .seed = {}, .saved = saved});
  }

  static std::optional<PythonStep> accept(Sampler& sampler, Hosted& ours, nb::handle row,
                                          Token token) {
    const Array logits = Array::of_logits(row);
    if (logits.device != on_cpu) throw InputError("follow takes a row on the CPU");
    const SequenceState before = sampler.state();
    try {
      sampler.prepare(logits.row(0));
      const Step step = sampler.accept(token);
      ours.add(before, step);
      return PythonStep{step};
    } catch (const RowError&) {
      return std::nullopt;  // The host forced a token that it had masked.
    }
  }

  /// An end token, if the row should stop. One that the host has masked is not used.
  Token ending(nb::handle logits, int row, int slot) {
    const Hosted& ours = occupied(slot);
    if (!ours.should_stop) return no_token;
    for (const Token end : ours.ends) {
      if (nb::cast<double>(nb::float_(nb::object(logits[nb::make_tuple(row, end)]))) > -INFINITY)
        return end;
    }
    return no_token;
  }

  void draw(nb::handle logits, std::vector<Draw>& draws) {
    before_.clear();
    for (const Draw& each : draws) before_.push_back(batch_.state(each.slot));
    batch_.draw(logits, draws);
    for (std::size_t i = 0; i < draws.size(); ++i) {
      if (draws[i].step.status == static_cast<int>(RowStatus::ok))
        occupied(draws[i].slot).add(before_[i], draws[i].step);
    }
  }

  HostedBatch batch_;
  LazyVocabulary vocabulary_;
  std::vector<std::optional<Hosted>> slots_;
  std::size_t most_departed_;
  std::deque<Hosted> departed_;
  std::vector<SequenceState> before_;  ///< Working memory.
};

}  // namespace

void bind_sequences(nb::module_& module) {
  nb::class_<Sequences>(module, "_Sequences")
      .def(nb::init<int, int, nb::handle, std::optional<int>, std::size_t>(), "vocab_size"_a,
           "slots"_a, "vocabulary"_a.none(), "cuda"_a = nb::none(), "most_departed"_a = 0)
      .def("start", &Sequences::start, "slot"_a, "config"_a, "prompt"_a, "seed"_a, "stream"_a = 0,
           "ends"_a = nb::tuple(), "reports_distribution"_a = false)
      .def("resume", &Sequences::resume)
      .def("leave", &Sequences::leave)
      .def("tokens", &Sequences::tokens)
      .def("is_on_cuda", &Sequences::is_on_cuda)
      .def("follow", &Sequences::follow, "slot"_a, "length"_a, "last"_a, "row"_a)
      .def("overruled", &Sequences::overruled)
      .def("choose_for_rows", &Sequences::choose_for_rows)
      .def("choose_for_layout", &Sequences::choose_for_layout);
}

}  // namespace tauloop::python
