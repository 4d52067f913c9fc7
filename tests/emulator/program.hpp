#pragma once

// A small interpreter of the PTX that nvcc emits for our kernel. It knows what that kernel uses and
// fails on anything else. It says nothing about speed, or about the hardware's memory model.

#include <array>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace emulator {

/// Something that the kernel must not do, or that the emulator does not know.
class Fault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Instruction;
struct Thread;
using Handler = void (*)(const Instruction&, Thread&);

/// The first slots of every thread's registers.
enum Special : std::uint8_t { always, tid_x, laneid, ctaid_x, nctaid_x, special_count };

struct Instruction {
  Handler handler = nullptr;
  std::uint32_t guard = always;
  bool guard_value = true;
  std::uint8_t count = 0;
  std::array<std::uint32_t, 6> operands{};  ///< Register slots, in the order written.
  std::int64_t offset = 0;                  ///< Of an address, or a branch's target.
  int line = 0;
};

struct Program {
  explicit Program(const std::string& ptx);

  std::vector<Instruction> code;

  /// A thread's first registers at the start: the special ones, and then constants and addresses.
  std::vector<std::uint64_t> constants;
  std::size_t register_count = 0;

  /// Whether each byte of static shared memory belongs to a variable. There are gaps between them.
  /// The launch's dynamic shared memory begins where this ends.
  std::vector<std::uint8_t> shared;

  /// Threads from this one on take no part in barrier 1.
  std::uint32_t inner_threads = UINT32_MAX;

  std::size_t parameter_bytes = 0;
};

/// Throws Fault for an unknown instruction.
Handler handler_for(const std::string& opcode);

}  // namespace emulator
