#include "reader/input/secrets/masking.h"

#include <charconv>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/secrets.h"
#include "recorder/fact_names.h"

namespace vramshim {
namespace {

using shim::TextKind;

std::string MaskAs(TextKind kind, std::string_view text) {
  std::string masked;
  size_t copied = 0;
  for (shim::Span secret; !(secret = shim::FindSecret(text, copied, kind)).empty();) {
    absl::StrAppend(&masked, text.substr(copied, secret.begin - copied), shim::kMask);
    copied = secret.end;
  }
  return masked.append(text.substr(copied));
}

// Undoes shim::AppendShellWord for the first word. A long command may be cut off within quotes.
std::string TakeShellWord(std::string_view& command) {
  std::string word;
  const bool has_escapes = command.starts_with("$'");
  if (has_escapes) command.remove_prefix(1);
  for (bool is_quoted = false; !command.empty() && (is_quoted || command[0] != ' ');) {
    size_t size = 1;
    if (uint8_t byte = 0; has_escapes && command.starts_with("\\x") && command.size() >= 4) {
      std::from_chars(command.data() + 2, command.data() + 4, byte, 16);
      word += static_cast<char>(byte);
      size = 4;
    } else if (!is_quoted && command.starts_with("\\'")) {
      word += '\'';
      size = 2;
    } else if (command[0] == '\'') {
      is_quoted = !is_quoted;
    } else {
      word += command[0];
    }
    command.remove_prefix(size);
  }
  return word;
}

// Only the words that have a secret are spelled anew.
std::string MaskShellWords(std::string_view command) {
  constexpr std::string_view kCutOff = " ...";
  const bool was_cut = absl::ConsumeSuffix(&command, kCutOff);
  std::string masked;
  shim::ArgumentMasker masker;
  while (!command.empty()) {
    if (absl::ConsumePrefix(&command, " ")) {
      masked += ' ';
      continue;
    }
    const std::string_view before = command;
    const std::string word = TakeShellWord(command);
    const shim::Text safe = masker.Next(word);
    if (safe.view() == word) {
      masked += before.substr(0, before.size() - command.size());
    } else {
      shim::Text quoted;
      shim::AppendShellWord(quoted, safe.view());
      masked += quoted.view();
    }
  }
  return masked.append(was_cut ? kCutOff : "");
}

}  // namespace

bool HasSecret(std::string_view text) {
  return !shim::FindSecret(text, 0, TextKind::kProse).empty();
}

std::string MaskText(std::string_view text) { return MaskAs(TextKind::kProse, text); }

std::string MaskUnquotedCommand(std::string_view command) {
  return MaskAs(TextKind::kCommand, command);
}

std::string MaskFact(std::string_view name, std::string_view value) {
  return name == fact::kCommand ? MaskShellWords(value) : MaskText(value);
}

Facts MaskFacts(Facts facts) {
  for (auto& [name, value] : facts) value = MaskFact(name, value);
  return facts;
}

}  // namespace vramshim
