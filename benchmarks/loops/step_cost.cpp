// Times a step of each remedy for loops after 30,000 and after 300,000 tokens, and what the loop
// guard adds to a step while it has no alarm.

#include "../../tests/support/looping.hpp"
#include "rows.hpp"

#include <tauloop/configs/config.hpp>
#include <tauloop/core/sampler.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <random>

namespace tauloop::bench {
namespace {

using Text = std::vector<Token>;
constexpr int vocab_size = 50'257;
constexpr std::size_t steps = 4000;
constexpr std::size_t longest = 300'000;

/// Frequencies follow Zipf's law, and a fifth of the text is phrases that came earlier.
Text like_prose() {
  std::mt19937_64 random(1);
  Text text;
  while (text.size() < longest + steps) {
    const double rank = std::pow(vocab_size, std::uniform_real_distribution<>()(random));
    text.push_back(static_cast<Token>(static_cast<std::uint64_t>(rank) * 7919 % vocab_size));
    if (text.size() < 100 || random() % 20 > 0) continue;
    for (std::size_t from = random() % (text.size() - 8), left = 3 + random() % 5; left-- > 0;)
      text.push_back(text[from++]);
  }
  return text;
}

Text uniform(unsigned letters) {
  std::mt19937_64 random(2);
  Text text(longest + steps);
  for (Token& token : text) token = static_cast<Token>(random() % letters);
  return text;
}

Text loop(std::size_t period) {
  Text text(longest + steps);
  for (std::size_t i = 0; i < text.size(); ++i) text[i] = static_cast<Token>(i % period);
  return text;
}

/// A greedy sampler that has generated the text up to some length, and is then timed on the rest.
class Contender {
 public:
  Contender(const std::string& config, const Text& text, std::size_t length)
      : sampler_(Config::parse(config, {"temperature=0"}).with_vocabulary(words()).pipeline(),
                 vocab_size, {1}),
        text_(text),
        next_(length) {
    // Only the guard tells a prompt from generated text here, and a prompt is far quicker to give.
    const bool has_guard = config.find("loop_guard") != config.npos;
    sampler_.add_prompt(std::span(text).first(has_guard ? 0 : length));
    for (next_ = has_guard ? 0 : length; next_ < length;) step();
    sampler_.prepare(row());
  }

  /// Microseconds for one step, with the statistics of its token.
  double timed_step() {
    const auto began = std::chrono::steady_clock::now();
    step();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - began)
        .count();
  }

  bool has_looped() const { return has_looped_; }

 private:
  static const std::vector<std::string>& words() {
    static const std::vector<std::string> all = test::made_up_vocabulary(vocab_size);
    return all;
  }

  static const std::vector<float>& row() {
    static const std::vector<float> logits = synthetic_rows(1, vocab_size);
    return logits;
  }

  void step() {
    sampler_.prepare(row());
    sampler_.draw();
    has_looped_ = sampler_.accept(text_[next_++]).looping || has_looped_;
  }

  Sampler sampler_;
  const Text& text_;
  std::size_t next_;
  bool has_looped_ = false;
};

/// Mean microseconds a step. The two take turns, so that a machine whose speed drifts is fair to
/// both.
std::array<double, 2> race(Contender& first, Contender& second) {
  std::array<double, 2> means{};
  for (std::size_t i = 0; i < steps; ++i) {
    means[i % 2] += (i % 2 == 0 ? first : second).timed_step() / steps;
    means[1 - i % 2] += (i % 2 == 0 ? second : first).timed_step() / steps;
  }
  return means;
}

void run() {
  const std::vector<std::pair<const char*, Text>> texts{{"like prose", like_prose()},
                                                        {"random ids", uniform(vocab_size)},
                                                        {"10 ids", uniform(10)},
                                                        {"a loop", loop(7)},
                                                        {"one id", loop(1)}};
  fmt::print("Microseconds a step after 30,000 tokens, after 300,000, and their ratio\n");
  for (const char* config :
       {"loop_guard: {}", "dry: {multiplier: 0.8}", "dry: {multiplier: 0.8, last_n: 100000}",
        "penalties: {repeat: 1.1, presence: 1, last_n: -1}", "no_repeat_ngram: {size: 4}"}) {
    fmt::print("{}\n", config);
    for (const auto& [name, text] : texts) {
      Contender early(config, text, longest / 10);
      Contender late(config, text, longest);
      const auto [first, second] = race(early, late);
      fmt::print("  {:<12}{:>8.1f}{:>8.1f}{:>7.2f}\n", name, first, second, second / first);
    }
  }

  Contender without("", texts[0].second, longest / 10);
  Contender with("loop_guard: {}", texts[0].second, longest / 10);
  const auto [plain, guarded] = race(without, with);
  if (with.has_looped()) throw Error("the guard raised its alarm, so this is not its idle cost");
  fmt::print("With no alarm, the guard adds {:.2f} microseconds to a step of {:.2f}\n",
             guarded - plain, plain);
}

}  // namespace
}  // namespace tauloop::bench

int main() try { tauloop::bench::run(); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
