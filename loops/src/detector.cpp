#include <tauloop/internal/loops/detector.hpp>

#include "limits.hpp"

#include <tauloop/core/error.hpp>

#include <algorithm>
#include <utility>

namespace tauloop::internal::loops {
namespace {

/// Adds a text's pieces to `repeats`, and calls `then` after each.
template <class Then>
void read(std::string_view bytes, PieceCutter& cutter, Repeats& repeats, std::vector<Piece>& pieces,
          Then then) {
  // Each byte completes a piece at most, and so may a broken character just before them.
  constexpr std::size_t at_once = Repeats::most_at_once - 1;
  for (std::size_t done = 0; done < bytes.size(); done += at_once) {
    pieces.clear();
    cutter.cut(bytes.substr(done, at_once), pieces);
    repeats.add(pieces, then);
  }
}

}  // namespace

Detector::Detector(int patience, bool strict)
    : strict_(strict), alarm_(patience * score_per_patience) {
  require_range("patience", patience, 1, most_patience);
  for (std::size_t way = 0; way < ways; ++way)
    suspicion_[way] = alarm_ * limits[way].suspected_percent / 100;
  if (strict) suspicion_[any] /= strict_haste;
}

void Detector::add(std::string_view bytes) {
  read(bytes, cutter_, repeats_, pieces_, [this](const Piece& piece) { judge(piece); });
}

void Detector::add(Token token) {
  repeats_.add(std::array{cutter_.piece_for(token)}, [this](const Piece& piece) { judge(piece); });
}

void Detector::forget_text() {
  excuses_.reset();
  cutter_ = {};
  repeats_ = {};
  scores_ = {};
}

bool Detector::go_back(const Mark& mark) {
  if (!repeats_.go_back(mark.repeats)) return false;
  cutter_ = mark.cutter;
  scores_ = mark.scores;
  return true;
}

const PromptExcuses& Detector::excuses() {
  if (excuses_) return *excuses_;
  PromptExcuses excuses(static_cast<int>(alarm_ / score_per_patience));
  PieceCutter cutter;
  Repeats repeats;
  std::vector<Piece> pieces;
  const auto note = [&](const Piece& piece) { excuses.add(piece, repeats); };
  for (const Token token : prompt_tokens_) repeats.add(std::array{cutter.piece_for(token)}, note);
  read(prompt_bytes_, cutter, repeats, pieces, note);
  read("\a", cutter, repeats, pieces, note);  // Any other character ends the last piece.
  excuses.finish();
  return excuses_.emplace(std::move(excuses));
}

const Cycle& Detector::cycle_of(Way way) const {
  return way == verbatim ? repeats_.state().verbatim : repeats_.state().counting;
}

/// Whether the prompt gives a reason for the last piece.
bool Detector::is_excused(Way way) {
  // "500 hashtags" are about three times as many words.
  if (way == hashtags && scores_.hashtag_words <= 3 * excuses().things_asked()) return true;
  if (excuses().covers(repeats_.back())) return true;
  // A verbatim cycle is a counting one too, but must not get the greater patience of those.
  const Way cyclic =
      cycle_of(verbatim).exceeds(2) && cycle_of(verbatim).period >= cycle_of(counting).period
          ? verbatim
          : counting;
  const auto is_within_excuse = [&](Way each) {
    if (!cycle_of(each).exceeds(2)) return false;
    std::uint64_t& copies = scores_.copies_excused[each];
    if (copies == 0)
      copies = 1 + excuses().copies_asked(repeats_, cycle_of(each), each == counting);
    return !cycle_of(each).exceeds(copies);
  };
  return is_within_excuse(verbatim) || is_within_excuse(cyclic);
}

/// What the prompt excuses can bring a score close to a suspicion, but never to one.
inline void Detector::raise(Way way, const Piece& piece) {
  std::int64_t& score = scores_.of_way[way];
  const std::int64_t weight = weights[way].of(piece);
  if (weight > 0 && (score + weight < suspicion_[way] || !is_excused(way))) score += weight;
}

inline bool Detector::is_in_record() const {
  const Repeats::State& state = repeats_.state();
  return state.last_code > 0 && state.count - state.last_code < state.counting.period;
}

/// Numbered records are data, even if one of their fields holds a sentence.
inline void Detector::score_counting(Piece piece) {
  if (is_in_record() && is_word(piece.kind)) piece.kind = Kind::word;
  raise(counting, piece);
}

inline void Detector::score_stretch(const Piece& piece) {
  auto& scores = scores_.of_way;
  const Repeats::State& state = repeats_.state();
  if (state.stretch.credit == 0 || state.fills_field) scores[reordered] = scores[altered] = 0;
  if (state.stretch.credit == 0) {
    scores[any] = 0;
    return;
  }
  const Repeats::Entry& entry = repeats_.back();
  if (entry.phrase_turns == 1) {
    // With a tenth of its words changed, a third of a loop's phrases are new, and it must still
    // rise.
    for (const auto& [way, tenths] : {std::pair(reordered, 3), {altered, 5}, {any, 10}})
      scores[way] = std::max<std::int64_t>(0, scores[way] - weights[way].of(piece) * tenths / 10);
  }
  if (entry.passage_turns >= turns_for_alarm) raise(reordered, piece);
  if (entry.phrase_turns >= turns_for_alarm) raise(altered, piece);
  if (entry.phrase_turns >= (strict_ ? 2 : turns_for_suspicion)) raise(any, piece);
}

inline void Detector::score_hashtags(const Piece& piece) {
  if (!is_word(piece.kind)) return;
  if (piece.in_hashtag) {
    if (scores_.hashtag_words++ == 0) scores_.first_hashtag = piece.start;
    raise(hashtags, piece);
  } else {
    scores_.hashtag_words = 0;
    scores_.of_way[hashtags] = 0;
  }
}

inline void Detector::listen_for_echo(const Piece& piece) {
  Echo& echo = scores_.echo;
  if (now().verdict == Verdict::loop || echo.is_heard) become_wary();
  if (echo.wary_for == 0) return;
  if (--echo.wary_for == 0 || piece.shows_code) {
    echo = {};
    return;
  }
  if (repeats_.back().phrase_turns == 1 && !cycle_of(counting).exceeds(2)) {
    echo.score = std::max(0, echo.score - 1);
  } else if (piece.in_sentence && !excuses().covers(repeats_.back())) {
    echo.score = std::min(echo.score + echo_limits.per_old_word, echo_limits.highest);
  }
  echo.since_sentence = piece.in_sentence ? 0 : echo.since_sentence + 1;
  if (echo.since_sentence >= echo_limits.pieces_without_sentence) echo.score = 0;
  echo.is_heard = echo.score >= (echo.is_heard ? 1 : echo_limits.heard);
}

bool Detector::is_in_code() const {
  const Repeats::State& state = repeats_.state();
  return state.last_code > 0 && state.count - state.last_code < Repeats::passage_length;
}

bool Detector::repeats_prose() const {
  return repeats_.state().count > 0 && repeats_.back().phrase_turns > 1 && !is_in_code();
}

void Detector::become_wary() { scores_.echo.wary_for = echo_limits.wary_pieces; }

/// Whether the last piece is a row's own value. In prose, a number that only counts the rows is
/// not.
inline bool Detector::is_datum() const {
  const Cycle& rows = cycle_of(counting);
  if (!rows.exceeds(2)) return repeats_.state().fills_field && scores_.hashtag_words == 0;
  const bool is_copy = cycle_of(verbatim).period > 0 && cycle_of(verbatim).length >= rows.period;
  if (!repeats_.back().is_number || is_copy) return false;
  const auto [low, high] = std::minmax(repeats_.back().symbol, repeats_.back(rows.period).symbol);
  return high - low > (is_in_record() ? 0 : 1);
}

inline void Detector::follow_data(const Piece& piece) {
  Data& data = scores_.data;
  const std::uint64_t count = repeats_.state().count;
  if (is_datum()) data = {count, piece.start, true};
  if (!piece.ends_line || !std::exchange(data.is_in_line, false)) return;
  // A line that goes on for longer than a row has itself begun to loop.
  if (count - data.last <= std::max(cycle_of(counting).period, Repeats::passage_length))
    data.end = piece.start;
}

inline void Detector::follow_run_up(const Piece& piece) {
  RunUp& run = scores_.run_up;
  const int turns = repeats_.back().phrase_turns;
  const bool counts = cycle_of(counting).exceeds(2);
  if (run.score == 0 && turns == 1 && !counts) return;
  const bool is_data = scores_.data.last == repeats_.state().count;
  if (run.score == 0 || is_data) run = {run.score, repeats_.phrase_start(piece.start)};
  if (piece.shows_code) run.start = piece.start;
  run.score = std::min(run.score + (turns > 1 || counts ? 1 : -1), run_up_limits.highest);

  const bool is_prose = piece.kind <= Kind::plain && !piece.shows_code;
  if (turns == 1 || piece.shows_code) run.old_pieces = run.old_words = 0;
  if (turns == 1) run.worn_words = std::max(0, run.worn_words - 1);
  if (turns > 1 && !run.is_far) {
    run.old_pieces = std::min(run.old_pieces, run_up_limits.pieces_without_cycle) + 1;
    run.old_words += is_prose ? 1 : 0;
    run.worn_words += is_prose && turns > 2 ? 1 : 0;
  }
  run.is_far = run.score > 0 && (run.is_far || run.old_words >= run_up_limits.far_old_words ||
                                 run.worn_words >= run_up_limits.far_worn_words ||
                                 scores_.of_way[verbatim] > alarm_ / run_up_limits.far_divisor);
}

bool Detector::is_in_table() const {
  const Cycle& rows = cycle_of(counting);
  return rows.exceeds(2) && repeats_.state().count - scores_.data.last < rows.period;
}

bool Detector::is_forming() const {
  if (is_in_table()) return false;
  const RunUp& run = scores_.run_up;
  if (run.is_far || now().verdict == Verdict::loop) return true;
  if (run.old_words >= run_up_limits.old_words &&
      (run.old_pieces <= run_up_limits.pieces_without_cycle || cycle_of(verbatim).period > 0))
    return true;
  // A table can make `any` suspect a text for ever, but only the other ways lead to an alarm.
  return std::ranges::any_of(std::array{verbatim, counting, reordered, altered, hashtags},
                             [&](Way way) { return scores_.of_way[way] >= suspicion_[way]; });
}

TextOffset Detector::onset() const {
  const RunUp& run = scores_.run_up;
  const auto by_bytes = [](TextOffset offset) { return offset.bytes; };
  TextOffset start = now().start;
  if (run.score > 0) start = std::ranges::min(start, run.start, {}, by_bytes);
  start = std::ranges::max(start, scores_.data.end, {}, by_bytes);
  // Exact copies hold no data of their own, though their first row may seem to.
  const Cycle& copies = cycle_of(verbatim);
  return copies.exceeds(2) ? std::ranges::min(start, copies.start, {}, by_bytes) : start;
}

/// For a way whose score is enough for a suspicion.
Finding Detector::finding_of(Way way) const {
  const std::int64_t score = scores_.of_way[way];
  const auto verdict = [](bool is_loop) { return is_loop ? Verdict::loop : Verdict::suspected; };
  if (way == verbatim || way == counting) {
    const Cycle& cycle = cycle_of(way);
    const FewestCopies& fewest = fewest_copies[way];
    const bool has_enough_copies =
        cycle.exceeds(fewest.copies) ||
        (way == verbatim && cycle.length > longest_verse * cycle.line_ends);
    const std::int64_t needed = alarm_ * (has_enough_copies ? 1 : fewest.or_times_the_limit);
    return {verdict(score >= needed), cycle.start, cycle.first_copy};
  }
  const TextOffset start = way == hashtags ? scores_.first_hashtag : repeats_.state().stretch.start;
  if (way == any && strict_) return {Verdict::loop, start, {}};
  return {verdict(way != any && score >= alarm_), start, start};
}

void Detector::judge(const Piece& piece) {
  for (const Way way : {verbatim, counting}) {
    if (std::exchange(scores_.periods[way], cycle_of(way).period) == cycle_of(way).period) continue;
    scores_.of_way[way] = 0;
    scores_.copies_excused[way] = 0;
  }
  // A text may say a thing twice.
  if (cycle_of(verbatim).exceeds(2)) raise(verbatim, piece);
  if (cycle_of(counting).exceeds(2)) score_counting(piece);
  score_stretch(piece);
  score_hashtags(piece);

  scores_.now.verdict = Verdict::sound;
  for (const Way way : {verbatim, counting, reordered, altered, hashtags, any}) {
    if (scores_.of_way[way] < suspicion_[way]) continue;
    if (const Finding found = finding_of(way); found.verdict > now().verdict) scores_.now = found;
  }
  if (now().verdict > highest().verdict) scores_.highest = now();
  follow_data(piece);
  follow_run_up(piece);
  listen_for_echo(piece);
}

std::size_t start_of_last_repeating(std::string_view text) {
  Detector detector(LoopDetector::default_patience, false);
  detector.add(text);
  return detector.now().verdict != Verdict::sound ? detector.now().first_copy.bytes : text.size();
}

}  // namespace tauloop::internal::loops
