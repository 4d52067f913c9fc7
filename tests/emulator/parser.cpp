#include "emulator/program.hpp"

#include <algorithm>
#include <map>
#include <sstream>

namespace emulator {
namespace {

std::vector<std::string> words_of(std::string statement) {
  std::ranges::replace_if(
      statement,
      [](char c) { return std::string_view(",{}[]|()").find(c) != std::string_view::npos; }, ' ');
  std::istringstream stream(statement);
  std::vector<std::string> words;
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

class Parser {
 public:
  explicit Parser(Program& program) : program_(program) {
    program.constants.assign(special_count, 0);
  }

  void read(const std::string& statement, int line) {
    std::vector<std::string> words = words_of(statement);
    if (words.empty()) return;
    if (words[0].starts_with('.')) return declare(words);
    if (words[0].ends_with(':')) {
      labels_[words[0].substr(0, words[0].size() - 1)] = program_.code.size();
      ++basic_block_;
      return;
    }
    Instruction instruction{.line = line};
    if (words[0].starts_with('@')) {
      instruction.guard_value = words[0][1] != '!';
      instruction.guard = number_of(words[0].substr(instruction.guard_value ? 1 : 2));
      words.erase(words.begin());
    }
    std::string opcode = words[0];
    if (opcode.starts_with("mov") && words.size() > 3)
      opcode += statement.rfind('{') < statement.find(',') ? ".unpack" : ".pack";
    if (opcode == "barrier.sync" && words.size() == 3)
      program_.inner_threads = static_cast<std::uint32_t>(std::stoul(words[2]));
    instruction.handler = handler_for(opcode);
    for (std::size_t i = 1; i < words.size(); ++i) {
      if (opcode.starts_with("bra")) {
        branches_.emplace_back(program_.code.size(), words[i]);
        continue;
      }
      const std::size_t plus = words[i].find('+');
      if (plus != std::string::npos) instruction.offset = std::stoll(words[i].substr(plus + 1));
      instruction.operands.at(instruction.count++) = number_of(words[i].substr(0, plus));
    }
    program_.code.push_back(instruction);
  }

  void link() {
    for (const auto& [index, label] : branches_)
      program_.code[index].offset = static_cast<std::int64_t>(labels_.at(label));
    leave_gap();
    if (dynamic_shared_ != 0) program_.constants[dynamic_shared_] = program_.shared.size();
    give_slots();
  }

 private:
  /// Until `link`, an operand with this bit is a place in `registers_`.
  static constexpr std::uint32_t is_register = 1U << 31;

  struct Register {
    int basic_block;  ///< -1 if it is used in several.
  };

  /// .shared and .param variables are written `.space .align A .b8 name[size]`, or `.u32 name`.
  void declare(const std::vector<std::string>& words) {
    constexpr std::array harmless{".version", ".target",       ".address_size", ".pragma",
                                  ".maxntid", ".minnctapersm", ".global"};
    if (std::ranges::count(harmless, words[0]) > 0) return;
    if (words[0] == ".visible" && program_.code.empty()) return;
    if (words[0] == ".reg") {
      // Inline assembly names its registers one by one. The others are declared as `%r<count>`.
      for (std::size_t i = 2; i < words.size(); ++i) {
        if (!words[i].ends_with('>') && !numbers_.contains(words[i])) add_register(words[i]);
      }
    } else if (words[0] == ".param" && words.size() == 6) {
      program_.parameter_bytes = std::stoul(words[5]);
      add_constant(words[4], 0);
    } else if (words[0] == ".extern" && words.at(1) == ".shared") {
      dynamic_shared_ = add_constant(words.at(5), 0);
    } else if (words[0] == ".shared") {
      const std::size_t size =
          std::stoul(words.at(3).substr(2)) / 8 * (words.size() > 5 ? std::stoul(words[5]) : 1);
      leave_gap();
      add_constant(words.at(4), program_.shared.size());
      program_.shared.resize(program_.shared.size() + size, 1);
    } else {
      throw Fault("unknown directive " + words[0]);
    }
  }

  void leave_gap() {
    constexpr std::size_t gap = 64;
    program_.shared.resize((program_.shared.size() / gap + 2) * gap, 0);
  }

  std::uint32_t add_constant(const std::string& name, std::uint64_t value) {
    program_.constants.push_back(value);
    return numbers_[name] = static_cast<std::uint32_t>(program_.constants.size() - 1);
  }

  std::uint32_t add_register(const std::string& name) {
    registers_.push_back({basic_block_});
    return numbers_[name] = is_register | static_cast<std::uint32_t>(registers_.size() - 1);
  }

  std::uint32_t number_of(const std::string& name) {
    if (const auto known = numbers_.find(name); known != numbers_.end()) {
      if ((known->second & is_register) == 0) return known->second;
      int& block = registers_[known->second ^ is_register].basic_block;
      if (block != basic_block_) block = -1;
      return known->second;
    }
    if (name.starts_with("0f") || name.starts_with("0d"))
      return add_constant(name, std::stoull(name.substr(2), nullptr, 16));
    if (name.find_first_of("-0123456789") == 0)
      return add_constant(name, std::stoull(name, nullptr, 0));
    if (name == "_" ||
        (name.starts_with('%') && name.find_first_not_of("%prsfd0123456789") == name.npos))
      return add_register(name);
    throw Fault("unknown operand " + name);
  }

  /// PTX has a new register for every value. Those that live between two labels share slots, or the
  /// registers of a launch's thousands of threads would not stay in any cache.
  void give_slots() {
    std::map<int, std::uint32_t> taken;
    std::vector<std::uint32_t> slots;
    slots.reserve(registers_.size());
    for (const Register& each : registers_) slots.push_back(taken[each.basic_block]++);
    const std::uint32_t lasting = taken[-1];
    taken[-1] = 0;
    const auto first_shared = static_cast<std::uint32_t>(program_.constants.size());
    const std::uint32_t first_lasting =
        first_shared +
        std::ranges::max_element(taken, {}, &decltype(taken)::value_type::second)->second;
    program_.register_count = first_lasting + lasting;
    const auto place = [&](std::uint32_t& operand) {
      if ((operand & is_register) == 0) return;
      const std::uint32_t index = operand ^ is_register;
      operand = slots[index] + (registers_[index].basic_block < 0 ? first_lasting : first_shared);
    };
    for (Instruction& instruction : program_.code) {
      place(instruction.guard);
      std::ranges::for_each(instruction.operands, place);
    }
  }

  Program& program_;
  std::map<std::string, std::uint32_t> numbers_{
      {"%tid.x", tid_x}, {"%laneid", laneid}, {"%ctaid.x", ctaid_x}, {"%nctaid.x", nctaid_x}};
  std::vector<Register> registers_;
  int basic_block_ = 0;
  std::uint32_t dynamic_shared_ = 0;  ///< The constant that is its address.
  std::map<std::string, std::size_t> labels_;
  std::vector<std::pair<std::size_t, std::string>> branches_;
};

}  // namespace

Program::Program(const std::string& ptx) {
  Parser parser(*this);
  std::istringstream lines(ptx);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    std::istringstream statements(line.substr(0, line.find("//")));
    try {
      for (std::string statement; std::getline(statements, statement, ';');)
        parser.read(statement, number);
    } catch (const std::exception& error) {
      throw Fault("PTX line " + std::to_string(number) + ": " + error.what());
    }
  }
  parser.link();
}

}  // namespace emulator
