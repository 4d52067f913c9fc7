#pragma once

// The detector compares pieces, which are words, numbers, runs of one mark, and line ends. Unlike
// tokens they are the same for every model. Letter case and indentation are ignored.

#include <tauloop/core/logits.hpp>
#include <tauloop/loops/loop_detector.hpp>

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace tauloop::internal::loops {

/// What a piece is, which decides how long it may repeat.
enum class Kind : std::uint8_t {
  prose,   ///< A word in a sentence of varied words, outside a code block.
  listed,  ///< The same, in an item of a numbered list.
  plain,   ///< A word in a sentence, where only three to six words go round.
  word,    ///< Any other word: in code, in data, or one of just two that go round.
  filler,  ///< Part of a long stretch of whitespace, or of one character.
  letter,  ///< A letter by itself, or part of an endless word.
  other,   ///< A number, a mark, a line end, or a token whose text is unknown.
};
inline constexpr std::size_t kinds = 7;

constexpr bool is_word(Kind kind) { return kind <= Kind::word; }

struct Piece {
  std::uint32_t symbol = 0;  ///< A hash of its text. A number's is its value.
  Kind kind = Kind::other;
  bool is_number = false;
  bool ends_line = false;
  bool in_hashtag = false;
  bool in_sentence = false;  ///< A word that follows another.
  bool shows_code = false;   ///< It is in a code block, or a mark that only code and tables have.
  bool is_glyph = false;    ///< One character of a script without spaces; it counts as half a word.
  std::uint8_t length = 0;  ///< In characters, with the spaces before it.
  TextOffset start;
};

/// Cuts UTF-8 into pieces. It is a plain value, so a copy is a point to go back to.
class PieceCutter {
 public:
  /// Appends the pieces that these bytes complete. The last piece stays open, since more may
  /// follow.
  void cut(std::string_view bytes, std::vector<Piece>& pieces);

  /// The piece for a token whose text is unknown. It counts as one byte and one character.
  Piece piece_for(Token token);

  /// How much has been read.
  TextOffset end() const { return end_; }

 private:
  enum class Shape : std::uint8_t { letters, glyph, digits, space, mark };

  static Shape shape_of(char32_t character);
  void add(char32_t character, unsigned bytes, std::vector<Piece>& pieces);
  void close(char32_t next, std::vector<Piece>& pieces);
  Kind kind_of_word(std::uint32_t symbol, int words_before);

  TextOffset end_;
  char32_t partial_ = 0;  ///< The bits of a character whose bytes have not all come.
  std::uint8_t partial_bytes_ = 0;
  std::uint8_t missing_bytes_ = 0;

  // The open piece.
  TextOffset start_;
  std::uint32_t symbol_ = 0;
  char32_t last_ = 0;
  Shape shape_ = Shape::space;
  std::uint8_t length_ = 0;
  bool has_line_end_ = false;
  bool is_uniform_ = true;  ///< All its characters are the same.
  bool is_rest_ = false;    ///< It goes on from a piece that had reached the greatest length.

  // What stands before it.
  std::uint8_t spaces_ = 0;
  bool starts_line_ = true;
  std::uint8_t words_in_a_row_ = 0;  ///< Up to 2, with only spaces, commas and full stops between.
  bool follows_hash_ = false;        ///< A "#", and since then only letters.
  bool in_code_block_ = false;
  bool in_list_item_ = false;
  std::array<std::uint16_t, 6> last_words_ = {};  ///< The latest first.
};

}  // namespace tauloop::internal::loops
