#pragma once

// From a prompt, and a text that follows it, to tokens.

#include <tauloop/models/language_model.hpp>

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tauloop {

/// A text or a conversation. A chat model is given a text as the user's turn.
struct Prompt {
  std::string text = {};
  std::vector<Message> messages = {};  ///< In place of `text`.
  std::string system = {};  ///< For a chat model, unless `messages` begins with a system message.

  /// All that a chat model is given.
  std::vector<Message> conversation() const;

  /// The text, or a paragraph for each message after its role: for people, and for a model that has
  /// no chat template.
  std::string plain_text() const;
};

/// Encodes a prompt that `further` tokens will follow. Throws an InputError that begins with `what`
/// if it is empty, or if they do not fit the model's context together.
std::vector<Token> encode_prompt(const LanguageModel& model, const Prompt& prompt, int further,
                                 const std::string& what);

/// A warning if the model expects a BOS token that the prompt lacks, or else nothing. `remedy` is
/// how the user asks for one.
std::string missing_bos_warning(const LanguageModel& model, std::span<const Token> prompt,
                                std::string_view remedy);

/// An existing text as tokens, after those that the model reads first.
struct EncodedText {
  std::vector<Token> context;
  std::vector<Token> tokens;
  std::size_t prompt_bytes = 0;  ///< How much of the first of `tokens` is the prompt's end.
};

/// Encodes the prompt and the text joined, as the model met such text in training. Encoded apart,
/// a text would get a SentencePiece tokenizer's leading space, and a word could be split where no
/// tokenizer splits it. A token that spans the join counts as the text's.
EncodedText encode_after(const LanguageModel& model, const Prompt& prompt, std::string_view text);

/// Encodes a text that has no prompt, after the model's BOS token or else its end-of-text. Throws
/// InputError if it has neither.
EncodedText encode_document(const LanguageModel& model, std::string_view text);

}  // namespace tauloop
