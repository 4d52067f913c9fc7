#include <tauloop/internal/loops/pieces.hpp>

#include <algorithm>
#include <bit>
#include <utility>

namespace tauloop::internal::loops {
namespace {

/// Anything longer is cut up, so that an endless word or number is a loop of pieces too.
constexpr std::uint8_t longest_piece = 16;

constexpr char32_t replacement_character = 0xFFFD;

// Symbols of their own. They are above every number that a prompt could give as a count.
constexpr std::uint32_t line_end_symbol = 0xF0000001;
constexpr std::uint32_t blank_symbol = 0xF0000002;
constexpr std::uint32_t list_number_symbol = 0xF0000003;

bool is_upper(char32_t character) { return character >= 'A' && character <= 'Z'; }
bool is_lower(char32_t character) { return character >= 'a' && character <= 'z'; }

}  // namespace

/// It goes by Unicode's blocks, and not by its tables, so that the verdict does not depend on the
/// version of a library. A character in the wrong class only changes how long it may repeat.
inline PieceCutter::Shape PieceCutter::shape_of(char32_t character) {
  const auto within = [character](char32_t first, char32_t last) {
    return character >= first && character <= last;
  };
  if (is_lower(character) || is_upper(character)) return Shape::letters;
  if (character == ' ' || within('\t', '\r')) return Shape::space;
  if (within('0', '9')) return Shape::digits;
  if (character < 0xA0 || character == U'×' || character == U'÷') return Shape::mark;
  if (character == 0xA0 || within(0x2000, 0x200B) || character == 0x3000) return Shape::space;
  if (within(0xC0, 0xDFF) || within(0x1E00, 0x1FFF)) return Shape::letters;  // Latin to Sinhala.
  // Thai to Khmer; then kana, Han and Hangul.
  if (within(0xE00, 0x17FF) || within(0x3040, 0xD7FF)) return Shape::glyph;
  return Shape::mark;
}

void PieceCutter::cut(std::string_view bytes, std::vector<Piece>& pieces) {
  for (const char each : bytes) {
    const auto byte = static_cast<unsigned char>(each);
    if (byte < 0x80 && missing_bytes_ == 0) {
      add(byte, 1, pieces);
      continue;
    }
    const int leading_ones = std::countl_one(byte);
    if (missing_bytes_ > 0 && leading_ones == 1) {
      partial_ = partial_ << 6 | (byte & 0x3FU);
      ++partial_bytes_;
      if (--missing_bytes_ == 0) add(partial_, partial_bytes_, pieces);
      continue;
    }
    if (std::exchange(missing_bytes_, 0) > 0) add(replacement_character, partial_bytes_, pieces);
    if (leading_ones >= 2 && leading_ones <= 4) {
      partial_ = byte & (0x7FU >> leading_ones);
      partial_bytes_ = 1;
      missing_bytes_ = static_cast<std::uint8_t>(leading_ones - 1);
    } else {
      add(leading_ones == 0 ? byte : replacement_character, 1, pieces);
    }
  }
}

Piece PieceCutter::piece_for(Token token) {
  const Piece piece{.symbol = static_cast<std::uint32_t>(token), .length = 1, .start = end_};
  end_ = {end_.bytes + 1, end_.characters + 1};
  return piece;
}

inline void PieceCutter::add(char32_t character, unsigned bytes, std::vector<Piece>& pieces) {
  const Shape shape = shape_of(character);
  const bool goes_on = shape == shape_ && shape != Shape::glyph &&
                       (shape != Shape::mark || character == last_) &&
                       !(is_upper(character) && is_lower(last_));  // As in camelCase.
  if (!goes_on || length_ == longest_piece) {
    close(character, pieces);
    start_ = end_;
    symbol_ = 0;
    shape_ = shape;
    length_ = 0;
    has_line_end_ = false;
    is_uniform_ = true;
    is_rest_ = goes_on;
  }
  if (shape == Shape::digits) {
    symbol_ = symbol_ * 10 + (character - '0');
  } else {
    symbol_ = (symbol_ + (is_upper(character) ? character - 'A' + 'a' : character)) * 0x9E3779B1;
  }
  has_line_end_ = has_line_end_ || character == '\n';
  is_uniform_ = is_uniform_ && (length_ == 0 || character == last_);
  last_ = character;
  ++length_;
  end_ = {end_.bytes + bytes, end_.characters + 1};
}

void PieceCutter::close(char32_t next, std::vector<Piece>& pieces) {
  const bool is_full = length_ == longest_piece;
  if (shape_ == Shape::space && !has_line_end_ && !is_full) {
    spaces_ = length_;
    return;
  }
  Piece piece{.symbol = symbol_,
              .is_number = shape_ == Shape::digits,
              .ends_line = has_line_end_,
              .is_glyph = shape_ == Shape::glyph,
              .length = static_cast<std::uint8_t>(spaces_ + length_),
              .start = start_};
  if (shape_ == Shape::space) {
    piece.symbol = is_full && is_rest_ ? blank_symbol : line_end_symbol;
    in_list_item_ = in_list_item_ && !has_line_end_;
  } else if (piece.is_number && starts_line_ && (next == '.' || next == ')')) {
    piece.symbol = list_number_symbol;
    in_list_item_ = true;
  } else if (last_ == '`' && length_ >= 3) {
    in_code_block_ = !in_code_block_;
  }

  const int words_before = spaces_ == 1 ? words_in_a_row_ : 0;
  if (is_full && is_rest_ && (is_uniform_ || shape_ == Shape::space)) {
    piece.kind = Kind::filler;
  } else if (piece.is_glyph || (shape_ == Shape::letters && length_ > 1 && !is_full && !is_rest_)) {
    piece.kind = kind_of_word(symbol_, piece.is_glyph ? 2 : words_before);
  } else if (shape_ == Shape::letters) {
    piece.kind = Kind::letter;
  }
  piece.in_sentence = is_word(piece.kind) && (words_before > 0 || piece.is_glyph);
  piece.shows_code = in_code_block_ || last_ == '=' || last_ == '{' || last_ == '_' ||
                     (last_ == '|' && spaces_ > 0) || (last_ == ')' && next == ';') ||
                     (last_ == ',' && (is_lower(next) || is_upper(next)));
  piece.in_hashtag = follows_hash_ && spaces_ == 0 && shape_ == Shape::letters;
  follows_hash_ = piece.in_hashtag || last_ == '#';
  if (shape_ == Shape::letters) {
    words_in_a_row_ = words_before > 0 ? 2 : 1;
  } else if (last_ != ',' && last_ != '.') {
    words_in_a_row_ = 0;
  }
  starts_line_ = has_line_end_;
  spaces_ = 0;
  pieces.push_back(piece);
}

/// A list of moves has a handful of words, and a sentence has many.
Kind PieceCutter::kind_of_word(std::uint32_t symbol, int words_before) {
  const auto word = static_cast<std::uint16_t>(symbol >> 16);
  const auto since = std::ranges::find(last_words_, word) - last_words_.begin();
  std::shift_right(last_words_.begin(), last_words_.end(), 1);
  last_words_.front() = word;
  if (words_before == 0 || in_code_block_ || since < 2) return Kind::word;
  // Markup such as <div class=...> has two words in a row, but seldom three.
  if (since < std::ssize(last_words_))
    return in_list_item_ || words_before < 2 ? Kind::word : Kind::plain;
  return in_list_item_ ? Kind::listed : Kind::prose;
}

}  // namespace tauloop::internal::loops
