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
    // No replacement here is over three times as long as what it replaces.
    std::string result(3 * text.size() + 1, '\0');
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

/// In lower case, with one space for each stretch of white space, one kind of apostrophe, and a
/// mark on each side of a word, so that only whole words match. Scripts from U+0800 up, such as
/// Chinese, may have no spaces between words, and get no marks.
std::string folded(std::string_view text) {
  static const Substitution fold(R"((\s++)|(\S++))", R"(${1:+ :\L$2})");
  static const Substitution straighten("’", "'");
  static const Substitution mark_words(R"([a-z0-9\x{C0}-\x{7FF}]++)", "\1$0\1");
  return mark_words(internal::trimmed(straighten(fold(text))));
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
  std::vector<std::string> numbers = internal::split(keep_numbers(text), ' ');
  std::ranges::transform(numbers, numbers.begin(), canonical);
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

/// The letter from a to j that a text picks in multiple choice, or 0. That is the last one that it
/// calls the answer, or else the one that it opens with, or else the only one that it names.
char choice_in(std::string_view text) {
  // Keeps each lone letter, with a "!" before one that is called the answer or opens the text. A
  // list of options, "A) ... B)", gets no "!". "A" or "I" before a word is skipped, but not "A is".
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
  const std::string pointed = with_decimal_points(answer);
  const std::vector<std::string> wanted = numbers_in(pointed);
  if (scoring == Scoring::last_number) {
    const std::vector<std::string> given = numbers_in(with_decimal_points(text));
    return !given.empty() && !wanted.empty() && given.back() == wanted.back();
  }
  if (const char letter = answer.size() == 1 ? choice_in(answer) : '\0')
    return choice_in(text) == letter;
  if (!is_one_number(pointed)) return folded(text).find(folded(answer)) != std::string::npos;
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
