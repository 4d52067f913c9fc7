#include <tauloop/models/prompt.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/models/text.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tauloop {
namespace {

std::string rendered(const LanguageModel& model, const Prompt& prompt) {
  return model.info().chat ? model.apply_chat_template(prompt.conversation()) : prompt.plain_text();
}

bool lacks_bos(const ModelInfo& info, std::span<const Token> tokens) {
  return info.bos != no_token && (tokens.empty() || tokens[0] != info.bos);
}

std::vector<Token> encode_from_start(const LanguageModel& model, std::string_view text) {
  std::vector<Token> tokens = model.encode(text);
  if (model.info().add_bos && lacks_bos(model.info(), tokens))
    tokens.insert(tokens.begin(), model.info().bos);
  return tokens;
}

/// What a new document follows, or `no_token`.
Token document_start(const ModelInfo& info) {
  return info.bos != no_token || info.end_of_text.empty() ? info.bos : info.end_of_text[0];
}

}  // namespace

std::vector<Message> Prompt::conversation() const {
  std::vector<Message> all = messages.empty() ? std::vector<Message>{{"user", text}} : messages;
  if (!system.empty() && all[0].role != "system") all.insert(all.begin(), {"system", system});
  return all;
}

std::string Prompt::plain_text() const {
  if (messages.empty()) return text;
  std::string all;
  for (const auto& [role, content] : conversation())
    all += fmt::format("{}: {}\n\n", role, content);
  return all + "assistant:\n";
}

std::vector<Token> encode_prompt(const LanguageModel& model, const Prompt& prompt, int further,
                                 const std::string& what) {
  const ModelInfo& info = model.info();
  for (const Message& message : prompt.conversation()) require_utf8(message.content, what);
  std::vector<Token> tokens = encode_from_start(model, rendered(model, prompt));
  if (tokens.empty()) {
    const Token start = document_start(info);
    throw InputError(fmt::format(
        "{} is empty, and the model needs a token to go on from{}", what,
        start == no_token
            ? ""
            : fmt::format("; to start a new document, use '{}'", model.text_of(start))));
  }
  const auto room = info.context - static_cast<std::ptrdiff_t>(tokens.size());
  if (further > room) {
    throw InputError(fmt::format(
        "{} has {} tokens, and with {} more does not fit the context of {}, which is {}; {}", what,
        tokens.size(), further, info.name, info.context,
        room > 0 ? fmt::format("ask for at most {}", room) : "shorten it"));
  }
  return tokens;
}

std::string missing_bos_warning(const LanguageModel& model, std::span<const Token> prompt,
                                std::string_view remedy) {
  const ModelInfo& info = model.info();
  if (!lacks_bos(info, prompt)) return "";
  return fmt::format(
      "warning: {} expects every text to begin with the BOS token '{}', and the prompt does not; "
      "{} puts it there",
      info.name, model.text_of(info.bos), remedy);
}

EncodedText encode_after(const LanguageModel& model, const Prompt& prompt, std::string_view text) {
  const std::string before = rendered(model, prompt);
  const std::vector<Token> alone = encode_from_start(model, before);
  const std::vector<Token> joined = encode_from_start(model, before + std::string(text));
  auto [changed, first] = std::ranges::mismatch(alone, joined);

  // The text has changed how the prompt's last bytes are split. Tokens that lie wholly within them
  // still belong to the prompt.
  std::size_t prompt_bytes = 0;
  for (; changed != alone.end(); ++changed) prompt_bytes += model.text_of(*changed).size();
  for (; first != joined.end() && prompt_bytes > 0 && model.text_of(*first).size() <= prompt_bytes;
       ++first)
    prompt_bytes -= model.text_of(*first).size();

  EncodedText encoded{{joined.begin(), first}, {first, joined.end()}, prompt_bytes};
  if (encoded.context.empty()) encoded.context = encode_document(model, "").context;
  return encoded;
}

EncodedText encode_document(const LanguageModel& model, std::string_view text) {
  const ModelInfo& info = model.info();
  if (document_start(info) == no_token)
    throw InputError(info.name + " has no BOS or end-of-text token to start from; give a prompt");
  std::vector<Token> tokens = model.encode(text);
  if (tokens.size() > 1 && tokens[0] == info.bos) tokens.erase(tokens.begin());
  return {{document_start(info)}, std::move(tokens)};
}

}  // namespace tauloop
