#include "reader/input/secrets/literals.h"

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/secrets.h"
#include "reader/input/secrets/masking.h"

namespace vramshim {
namespace {

using shim::Secrecy;
using shim::TextKind;

bool IsInIdentifier(char c) { return absl::ascii_isalnum(c) || c == '_'; }

bool EndsWithAny(std::string_view name, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings,
                             [&](auto ending) { return absl::EndsWithIgnoreCase(name, ending); });
}

// For a string that may be a dictionary's key, a variable of the environment or an option.
Secrecy SecrecyOfString(std::string_view text) {
  const bool is_name =
      std::ranges::all_of(text, [](char c) { return IsInIdentifier(c) || c == '-' || c == '.'; });
  return is_name ? shim::SecrecyOf(text) : Secrecy::kNone;
}

bool IsEscaped(std::string_view text, size_t at) {
  return (at - (text.substr(0, at).find_last_not_of('\\') + 1)) % 2 == 1;
}

// Walks the code once, and keeps track of the name whose value it is in.
class LiteralMasker {
 public:
  LiteralMasker(std::string_view code, bool is_json) : code_(code), is_json_(is_json) {}

  std::string Run() {
    while (at_ < code_.size()) {
      const char c = code_[at_];
      if (c == '"' || (c == '\'' && !is_json_)) {
        TakeString();
      } else if (IsInIdentifier(c)) {
        TakeIdentifier();
      } else if (c == '#' && !is_json_) {
        return masked_ + MaskText(code_.substr(at_));
      } else {
        masked_ += code_[at_++];
        if (!absl::ascii_isspace(c)) FollowSign(c);
      }
    }
    return std::move(masked_);
  }

 private:
  // What the strings within one pair of brackets are.
  struct Level {
    Secrecy of_all = Secrecy::kNone;
    Secrecy of_value = Secrecy::kNone;  // Until the next comma.
    bool looks_up = false;              // Its first string is a name, as in getenv("HF_TOKEN").
    bool is_list = false;
    std::string_view name;  // That of the value.

    Secrecy secrecy() const { return std::max(of_all, of_value); }
  };

  char NextSign() const {
    const size_t at = code_.find_first_not_of(" \t\r\n", at_);
    return at == std::string_view::npos ? '\0' : code_[at];
  }

  void TakeIdentifier() {
    const size_t begin = at_;
    while (at_ < code_.size() && IsInIdentifier(code_[at_])) ++at_;
    const std::string_view word = code_.substr(begin, at_ - begin);
    // The line may lie within a string of several lines.
    masked_ += MaskText(word);
    // Such a word is the string's prefix, as in f"...".
    if (at_ < code_.size() && shim::IsOneOf(code_[at_], "'\"")) return;
    latest_ = word;
    latest_is_string_ = false;
    follows_operand_ = true;
  }

  void TakeString() {
    const bool is_triple = !is_json_ && code_.substr(at_, 3) == std::string(3, code_[at_]);
    const std::string_view quote = code_.substr(at_, is_triple ? 3 : 1);
    const size_t begin = at_ + quote.size();
    size_t end = begin;
    // A kill may have torn a line of JSON Lines, and the next starts afresh.
    while (end < code_.size() && code_[end] != '\n' && !code_.substr(end).starts_with(quote)) {
      end = std::min(end + (code_[end] == '\\' ? 2 : 1), code_.size());
    }
    at_ = std::min(end + quote.size(), code_.size());
    const std::string_view text = code_.substr(begin, end - begin);
    masked_ += quote;
    if (IsSecretAsAWhole(text)) {
      masked_ += shim::kMask;
    } else {
      AppendMasked(text);
    }
    masked_ += code_.substr(end, at_ - end);
    latest_ = text;
    latest_is_string_ = follows_operand_ = true;
  }

  bool IsSecretAsAWhole(std::string_view text) const {
    const Level& level = levels_.back();
    if (text.empty() || level.looks_up || (levels_.size() > 1 && NextSign() == ':')) return false;
    if (level.secrecy() == Secrecy::kCertain) return true;
    if (level.secrecy() == Secrecy::kPossible && shim::LooksLikePassword(text)) return true;
    // Other tools' files are full of random ids, by which their records are joined.
    return !is_json_ && shim::LooksRandom(text) && text.find_first_of("/ ") == text.npos &&
           !EndsWithAny(level.name, {"revision", "commit", "hash", "sha", "sha256", "md5"});
  }

  void AppendMasked(std::string_view text) {
    const bool is_command = absl::StrContains(levels_.back().name, "command");
    const TextKind kind = is_command ? TextKind::kCommand : TextKind::kProse;
    size_t copied = 0;
    for (size_t from = 0;;) {
      const shim::Span secret = shim::FindSecret(text, from, kind);
      if (secret.empty()) break;
      from = secret.end;
      // In f"Bearer {token}" there is only a variable.
      if (!is_json_ && text[secret.begin] == '{' && text[secret.end - 1] == '}') continue;
      // No escape may be cut in two.
      const size_t begin = secret.begin - (IsEscaped(text, secret.begin) ? 1 : 0);
      absl::StrAppend(&masked_, text.substr(copied, begin - copied), shim::kMask);
      copied = from = std::min(secret.end + (IsEscaped(text, secret.end) ? 1 : 0), text.size());
    }
    masked_ += text.substr(copied);
  }

  Secrecy SecrecyOfLatest() const {
    return latest_is_string_ ? SecrecyOfString(latest_) : shim::SecrecyOf(latest_);
  }

  void Open(char bracket) {
    const Secrecy outer = levels_.back().secrecy();
    Level level{.of_all = outer, .is_list = !follows_operand_};
    if (follows_operand_ && !is_json_) {
      const bool has_default = EndsWithAny(latest_, {"get", "getenv", "setdefault", "putenv"});
      level.looks_up = bracket == '[' || has_default;
      // The arguments of any other call, such as .to("cuda"), need not be the value itself.
      if (!has_default) level.of_all = std::min(outer, Secrecy::kPossible);
      // The word ends harmless functions too, such as convert_id_to_token.
      if (bracket == '(' && SecrecyOfLatest() != Secrecy::kNone) {
        level.of_all = std::max(
            level.of_all, EndsWithAny(latest_, {"token"}) ? Secrecy::kPossible : SecrecyOfLatest());
      }
    }
    levels_.push_back(level);
  }

  void FollowSign(char sign) {
    Level& level = levels_.back();
    const bool closes = shim::IsOneOf(sign, ")]}");
    if (shim::IsOneOf(sign, "([{")) {
      Open(sign);
    } else if (closes) {
      if (levels_.size() > 1) levels_.pop_back();
    } else if ((sign == '=' || sign == ':') && !latest_.empty()) {
      // The type in `token: str = ...` is no new name.
      if (sign == '=' && annotated_ && level.of_value != Secrecy::kNone) return EndOperand(sign);
      level.of_value = SecrecyOfLatest();
      level.name = latest_;
    } else if (sign == ',') {
      // As in setdefault("HF_TOKEN", ...) and ["--token", ...].
      const bool is_named = latest_is_string_ && (level.looks_up || latest_.starts_with('-'));
      const bool goes_on =
          (levels_.size() == 1 && !is_json_) || (level.is_list && level.name.starts_with('-'));
      if (is_named) level.name = latest_;
      if (is_named || !goes_on) level.of_value = is_named ? SecrecyOfLatest() : Secrecy::kNone;
      level.looks_up = false;
    } else if (sign == ';') {
      level = {};
    }
    // In environ["HF_TOKEN"] = ..., the name outlasts its bracket.
    if (sign != ']') EndOperand(sign);
    follows_operand_ = closes;
  }

  void EndOperand(char sign) {
    if (shim::IsOneOf(sign, ":=,;")) annotated_ = sign == ':';
    latest_ = {};
    latest_is_string_ = follows_operand_ = false;
  }

  std::string_view code_;
  bool is_json_;
  size_t at_ = 0;
  std::string masked_;
  std::vector<Level> levels_ = {{}};
  std::string_view latest_;  // The identifier or string just before.
  bool latest_is_string_ = false;
  bool follows_operand_ = false;
  bool annotated_ = false;
};

}  // namespace

std::string MaskPythonLine(std::string_view line) { return LiteralMasker(line, false).Run(); }

std::string MaskJson(std::string_view json) { return LiteralMasker(json, true).Run(); }

}  // namespace vramshim
