#pragma once

// tauloop as a llama_sampler. It is all in this header because llama.cpp's structs change between
// builds.

#include <tauloop/configs/config.hpp>
#include <tauloop/core/sampler.hpp>

#include <llama.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace tauloop {
namespace internal {

class LlamaSampler {
 public:
  LlamaSampler(const Config& config, int vocab_size, std::uint64_t stream)
      : config_(config), sampler_(config.pipeline(), vocab_size, {config.seed().value, stream}) {}

  LlamaSampler(const LlamaSampler& other)
      : config_(other.config_),
        sampler_(other.sampler_),
        row_(other.row_),
        last_(other.last_),
        end_tokens_(other.end_tokens_),
        error_(other.error_),
        drawn_(other.drawn_),
        rejections_(other.rejections_),
        throws_(other.throws_) {
    if (other.prepared_) prepare();
  }

  static llama_sampler* wrap(std::unique_ptr<LlamaSampler> adapter) {
    return llama_sampler_init(interface(), adapter.release());
  }

  static LlamaSampler& of(const llama_sampler* sampler) {
    if (sampler == nullptr || sampler->iface != interface())
      throw InputError("that llama_sampler was not made by make_llama_sampler");
    return *static_cast<LlamaSampler*>(sampler->ctx);
  }

  Sampler& sampler() { return sampler_; }
  const Step& last() const { return last_; }
  const std::string& error() const { return error_; }
  void throw_errors() { throws_ = true; }
  void end_with(std::vector<Token> tokens) { end_tokens_ = std::move(tokens); }

 private:
  static llama_sampler_i* interface() {
    static llama_sampler_i table = [] {
      llama_sampler_i made{};
      made.name = [](const llama_sampler* /*self*/) { return "tauloop"; };
      made.accept = [](llama_sampler* self, llama_token token) { of(self).accept(token); };
      made.apply = [](llama_sampler* self, llama_token_data_array* all) { of(self).apply(*all); };
      made.reset = [](llama_sampler* self) { of(self).reset(); };
      made.clone = [](const llama_sampler* self) {
        return wrap(std::make_unique<LlamaSampler>(of(self)));
      };
      made.free = [](llama_sampler* self) { delete &of(self); };
      return made;
    }();
    return &table;
  }

  void prepare() {
    prepared_ = false;
    sampler_.prepare(row_);
    prepared_ = true;
  }

  /// Tokens that an earlier sampler dropped are masked. One candidate is left, so later samplers
  /// cannot change the choice.
  void apply(llama_token_data_array& candidates) {
    row_.assign(static_cast<std::size_t>(sampler_.vocab_size()),
                -std::numeric_limits<float>::infinity());
    for (const llama_token_data& each : std::span(candidates.data, candidates.size)) {
      const auto id = static_cast<std::size_t>(each.id);
      if (id < row_.size()) row_[id] = each.logit;
    }
    Token token = no_token;
    try {
      prepare();
      token = last_.should_stop ? allowed_end() : no_token;
      // A grammar that rejects the token applies the chain again, with its mask.
      if (drawn_ != no_token && !allowed(drawn_)) ++rejections_;
      if (token == no_token) token = drawn_ = sampler_.redraw(rejections_);
    } catch (const std::exception& error) {
      if (throws_) throw;
      fail(error);
      token = token_after_failure();
    }
    if (candidates.data == nullptr) return;
    candidates.data[0] = {token, 0, 1};
    candidates.size = 1;
    candidates.selected = 0;
    candidates.sorted = true;
  }

  bool allowed(Token token) const {
    const auto id = static_cast<std::size_t>(token);
    return id < row_.size() && row_[id] != -std::numeric_limits<float>::infinity();
  }

  Token allowed_end() const {
    const auto end = std::ranges::find_if(end_tokens_, [&](Token each) { return allowed(each); });
    return end != end_tokens_.end() ? *end : no_token;
  }

  void fail(const std::exception& error) {
    error_ = error.what();
    last_ = {};
    last_.should_stop = true;
  }

  /// An end token, unless llama.cpp allows only others: its grammar aborts the process if it is
  /// given an end that it has masked.
  Token token_after_failure() const {
    if (const Token end = allowed_end(); end != no_token) return end;
    const auto best = static_cast<Token>(std::ranges::max_element(row_) - row_.begin());
    if (allowed(best)) return best;
    const auto end = std::ranges::find_if(end_tokens_, [](Token each) { return each >= 0; });
    return end != end_tokens_.end() ? *end : 0;
  }

  /// llama.cpp accepts a prompt's tokens too, with no `apply` before them. A token that it forces
  /// against the mask counts as prompt, and an id that stands for an image is left out.
  void accept(Token token) {
    const bool prepared = std::exchange(prepared_, false);
    drawn_ = no_token;
    rejections_ = 0;
    try {
      if (prepared && allowed(token)) {
        last_ = sampler_.accept(token);
      } else {
        if (token >= 0 && token < sampler_.vocab_size()) sampler_.add_prompt({&token, 1});
        last_.should_stop = false;
      }
      last_.should_stop = last_.should_stop || !error_.empty();
    } catch (const std::exception& error) {
      if (throws_) throw;
      fail(error);
    }
  }

  void reset() {
    sampler_.reset({config_.seed().value, sampler_.state().seed.stream});
    last_ = {};
    error_.clear();
    drawn_ = no_token;
    rejections_ = 0;
    prepared_ = false;
  }

  Config config_;
  Sampler sampler_;
  std::vector<float> row_;
  Step last_;
  std::vector<Token> end_tokens_;
  std::string error_;
  Token drawn_ = no_token;  ///< In this step, and not yet accepted.
  std::uint16_t rejections_ = 0;
  bool throws_ = false;
  bool prepared_ = false;
};

}  // namespace internal

/// A sampler that picks the token, alone or anywhere in a chain. Free it, or give it to a chain, as
/// any other. Nothing is thrown through llama.cpp's calls: after a row that cannot be sampled,
/// `last_step` has `should_stop` set, and `last_error` says why.
inline llama_sampler* make_llama_sampler(const Config& config, int vocab_size,
                                         std::uint64_t stream = 0) {
  return internal::LlamaSampler::wrap(
      std::make_unique<internal::LlamaSampler>(config, vocab_size, stream));
}

/// The same, with the vocabulary. The config may then name tokens by their text, and when
/// `should_stop` is set, the sampler ends the text with the model's end-of-turn token.
inline llama_sampler* make_llama_sampler(const Config& config, const llama_vocab* vocab,
                                         std::uint64_t stream = 0) {
  const int size = llama_vocab_n_tokens(vocab);
  std::vector<std::string> texts;
  for (Token token = 0; config.needs_vocabulary() && token < size; ++token) {
    const int length = -llama_token_to_piece(vocab, token, nullptr, 0, 0, true);
    std::string& text = texts.emplace_back(static_cast<std::size_t>(length), ' ');
    llama_token_to_piece(vocab, token, text.data(), length, 0, true);
  }
  llama_sampler* sampler = make_llama_sampler(config.with_vocabulary(texts), size, stream);
  internal::LlamaSampler::of(sampler).end_with({llama_vocab_eot(vocab), llama_vocab_eos(vocab)});
  return sampler;
}

/// The figures of the last token that was accepted.
inline const Step& last_step(const llama_sampler* sampler) {
  return internal::LlamaSampler::of(sampler).last();
}

/// Why the text had to end, or nothing. It lasts until the sampler is reset.
inline const std::string& last_error(const llama_sampler* sampler) {
  return internal::LlamaSampler::of(sampler).error();
}

/// Has a bad row throw RowError through llama.cpp's call instead, for a host that catches it.
inline void throw_errors(llama_sampler* sampler) {
  internal::LlamaSampler::of(sampler).throw_errors();
}

/// The Sampler within, to read its state, change tau, save or load, between tokens.
inline Sampler& sampler_of(llama_sampler* sampler) {
  return internal::LlamaSampler::of(sampler).sampler();
}

}  // namespace tauloop
