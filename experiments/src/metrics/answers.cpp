#include <tauloop/experiments/answers.hpp>

#include <tauloop/core/error.hpp>
#include <tauloop/io/strings.hpp>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <memory>

namespace tauloop {
namespace {

/// Replaces each match of a regular expression.
class Substitution {
 public:
  Substitution(std::string_view pattern, std::string_view replacement) : replacement_(replacement) {
    int error = 0;
    PCRE2_SIZE place = 0;
    code_.reset(pcre2_compile(bytes_of(pattern), pattern.size(),
                              PCRE2_UTF | PCRE2_UCP | PCRE2_DOTALL, &error, &place, nullptr),
                pcre2_code_free);
  }

  std::string operator()(std::string_view text) const {
    // No replacement here doubles the length of what it replaces.
    std::string result(2 * text.size() + 1, '\0');
    PCRE2_SIZE size = result.size();
    const int status = pcre2_substitute(
        code_.get(), bytes_of(text.empty() ? "" : text), text.size(), 0,
        PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_EXTENDED | PCRE2_SUBSTITUTE_UNSET_EMPTY, nullptr,
        nullptr, bytes_of(replacement_), replacement_.size(),
        reinterpret_cast<PCRE2_UCHAR*>(result.data()), &size);
    if (status < 0) throw InputError("a text or its answer is not UTF-8, or too long to be scored");
    result.resize(size);
    return result;
  }

 private:
  static PCRE2_SPTR bytes_of(std::string_view text) {
    return reinterpret_cast<PCRE2_SPTR>(text.data());
  }

  std::shared_ptr<pcre2_code> code_;
  std::string_view replacement_;
};

/// In lower case, with one space for each stretch of white space, and one kind of apostrophe.
std::string folded(std::string_view text) {
  static const Substitution fold(R"((\s++)|(\S++))", R"(${1:+ :\L$2})");
  static const Substitution straighten("’", "'");
  return std::string(internal::trimmed(straighten(fold(text))));
}

/// One spelling for each value: "-01,200.50" and "-1.2005e3" become "-12005e-1". Digits are
/// compared, not doubles, since a long code has more of them than a double holds.
std::string canonical(std::string number) {
  std::erase(number, ',');
  if (number.find_first_of("/:") != number.npos) return number;
  const std::size_t e = std::min(number.find_first_of("eE"), number.size());
  long exponent = e < number.size() ? std::stol(number.substr(e + 1)) : 0;
  number.erase(e);
  if (const std::size_t point = number.find('.'); point != number.npos)
    exponent -= static_cast<long>(number.erase(point, 1).size() - point);
  const std::size_t first = number.find_first_not_of("-0");
  if (first == number.npos) return "0";
  const std::size_t end = number.find_last_not_of('0') + 1;
  exponent += static_cast<long>(number.size() - end);
  return (number[0] == '-' ? "-" : "") + number.substr(first, end - first) + "e" +
         std::to_string(exponent);
}

std::vector<std::string> numbers_in(std::string_view text) {
  // A dash after a word or a bracket subtracts or joins, and is no sign. Commas count only where
  // they part thousands, and the digits of a name such as CO2 not at all. A fraction or a time is
  // one number. Each is kept, with a space after it, and all else is dropped.
  static const Substitution keep_numbers(
      R"([A-Z]++[0-9]++|)"
      R"(((?<![\w)])[-\x{2212}]\p{Sc}?)?)"
      R"(((?<![/:])[0-9]++[/:][0-9]++(?![/:.,][0-9])|)"
      R"((?:(?:[0-9]{1,3}(?:,[0-9]{3})++(?![0-9])|[0-9]++)(?:\.[0-9]++)?|(?<![\w.])\.[0-9]++))"
      R"((?:[eE][-+]?[0-9]{1,4}\b)?)|.)",
      "${1:+-}${2:+$2 }");
  const std::string kept = keep_numbers(text);
  std::vector<std::string> numbers;
  for (std::size_t start = 0, end = 0; (end = kept.find(' ', start)) != kept.npos; start = end + 1)
    numbers.push_back(canonical(kept.substr(start, end - start)));
  return numbers;
}

/// A leading zero marks a code, such as 007, which is compared as text.
bool is_one_number(std::string_view answer) {
  static const Substitution drop_number(
      R"(^(?!0[^.])[-+\x{2212}]?[0-9.,]++(?:[eE][-+]?[0-9]++|[/:][0-9]++)?$)", "");
  return drop_number(answer).empty() && numbers_in(answer).size() == 1;
}

/// Rewrites each number that can only have a decimal comma, such as 2,5 or 1.200,5.
std::string with_decimal_points(std::string_view text) {
  static const Substitution drop_points(R"(\.(?=(?:[0-9]{3}\.)*[0-9]{3},[0-9]++(?![.,][0-9])))",
                                        "");
  static const Substitution to_point(
      R"((?<![0-9.,])([0-9]++),(?![0-9]{3}\b)([0-9]++)(?![.,][0-9]))", "$1.$2");
  return to_point(drop_points(text));
}

/// Letters of scripts that put spaces between words, as far as their UTF-8 shows it: ASCII, and the
/// characters of two bytes (accented Latin, Greek, Cyrillic, Hebrew, Arabic) from U+00C0 up.
bool is_word_character_at(std::string_view text, std::size_t at) {
  while (at > 0 && (text[at] & 0xC0) == 0x80) --at;
  const auto lead = static_cast<unsigned char>(text[at]);
  return (lead >= 'a' && lead <= 'z') || (lead >= '0' && lead <= '9') ||
         (lead >= 0xC3 && lead < 0xE0);
}

bool splits_a_word(std::string_view text, std::size_t at) {
  return at > 0 && at < text.size() && is_word_character_at(text, at - 1) &&
         is_word_character_at(text, at);
}

bool contains_words(const std::string& text, const std::string& words) {
  for (std::size_t at = 0; (at = text.find(words, at)) != text.npos; ++at) {
    if (!splits_a_word(text, at) && !splits_a_word(text, at + words.size())) return true;
  }
  return false;
}

/// The letter from a to j that a text picks in multiple choice, or 0. That is the one that it opens
/// with or calls the answer, the last if it does so twice, and otherwise the only one that it has.
char choice_in(std::string_view text) {
  // Keeps each letter that stands alone, after a "!" if it is picked outright. An opening "A)" is
  // not if "B)" follows. "A" or "I" before a word is an English word, except as in "A is right".
  static const Substitution keep_letters(
      R"((?i)(^\W*+(?!a\W.*\bb[.):])|\banswer(?:\W++(?:is|option)\b)*+\W*+)?)"
      R"((?<!\w|\w['’.-])(?![ai] (?!(?:is|and|or|because)\b)\w)([a-j])(?!\w|['’.-]\w)|.)",
      R"(${1:+!}\L$2)");
  const std::string letters = keep_letters(text);
  if (const std::size_t mark = letters.rfind('!'); mark != letters.npos) return letters[mark + 1];
  return letters.find_first_not_of(letters[0]) == letters.npos ? letters[0] : '\0';
}

}  // namespace

bool is_correct(std::string_view text, std::string_view answer, Scoring scoring) {
  answer = internal::trimmed(answer);
  if (scoring == Scoring::exact) return internal::trimmed(text) == answer;
  const std::vector<std::string> wanted = numbers_in(with_decimal_points(answer));
  if (scoring == Scoring::last_number) {
    const std::vector<std::string> given = numbers_in(with_decimal_points(text));
    return !given.empty() && !wanted.empty() && given.back() == wanted.back();
  }
  if (answer.size() == 1 && choice_in(answer) != 0) return choice_in(text) == choice_in(answer);
  if (!is_one_number(with_decimal_points(answer)))
    return contains_words(folded(text), folded(answer));
  // A text that counts, or guesses its way through three or more numbers, gives none of them.
  static const Substitution drop_lists(
      R"((?<![\w.,])([0-9]++(?:[.,][0-9]++)*+)(?:(?:,? or |, )(?1)){2,}+)", " ");
  return std::ranges::count(numbers_in(with_decimal_points(drop_lists(text))), wanted.back()) > 0;
}

std::string problem_with(std::string_view answer, Scoring scoring) {
  if (scoring != Scoring::last_number) return "";
  if (numbers_in(answer).empty()) return "has no number, which scoring: last_number needs";
  const bool has_comma =
      numbers_in(with_decimal_points(answer)).back() != numbers_in(answer).back();
  return has_comma ? "seems to have a decimal comma; write a point" : "";
}

}  // namespace tauloop
