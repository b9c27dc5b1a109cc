// Finds tokens and passwords in text. The shim keeps them out of a recording, which users pass
// around, and the reader keeps them out of all that it shows, by the same rules.
#pragma once

#include <cstdint>
#include <string_view>

#include "common/secret_names.h"
#include "common/text.h"

namespace vramshim::shim {

inline constexpr std::string_view kMask = "***";

enum class TextKind : uint8_t {
  kArgument,  // One word of a command. If it begins with NAME=, all the rest is the value.
  kCommand,
  kProse,  // A name or a message, in which "key=3" or "token: 17" is no secret.
};

struct Span {
  size_t begin = 0;
  size_t end = 0;

  bool empty() const { return begin >= end; }
};

// The first secret from `from` on, or an empty span.
Span FindSecret(std::string_view text, size_t from, TextKind kind);

// Whether it is long, and mixes letters and digits as neither a word nor a path does.
bool LooksLikePassword(std::string_view value);
// Whether it has a long run of characters that a machine must have drawn.
bool LooksRandom(std::string_view value);

// Is given the arguments of one command in order, and returns each with kMask for its secrets.
class ArgumentMasker {
 public:
  Text Next(std::string_view argument);

 private:
  enum class Expects : uint8_t { kAnything, kSecret, kFurtherSecret, kUser };
  Expects expects_ = Expects::kAnything;
};

// `arguments` end in a null byte each. Returns them as a shell command, with kMask for each secret.
Text CommandWithoutSecrets(std::string_view arguments);

}  // namespace vramshim::shim
