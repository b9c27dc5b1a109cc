#include "shim/system/secrets.h"

#include <algorithm>

namespace vramshim::shim {
namespace {

constexpr std::string_view kHidden = "***";
constexpr std::string_view kSpaces = " \t\r\n";

// Only a name's end counts, which spares --max-tokens, --tokenizer and --key-file.
constexpr std::string_view kSecretEndings[] = {
    "token",         "secret",     "password",    "passwd",     "passphrase",
    "apikey",        "accesskey",  "secretkey",   "privatekey", "authkey",
    "authorization", "credential", "credentials", "signature",  "cookie"};
// These end harmless words too, as in --bypass.
constexpr std::string_view kSecretLastWords[] = {"key", "pass", "pwd", "pw", "auth", "sig", "pat"};
// Hugging Face, OpenAI and its kin, GitHub, GitLab, Slack, AWS, Google, NVIDIA, W&B, and JWTs.
constexpr std::string_view kTokenPrefixes[] = {
    "hf_",   "sk-",  "ghp_", "gho_", "ghs_",   "github_pat_", "glpat-", "xoxb-",
    "xoxp-", "AKIA", "ASIA", "AIza", "nvapi-", "wandb_v1_",   "eyJ"};

bool IsNameCharacter(char c) { return IsAlphanumeric(c) || IsOneOf(c, "-_."); }

size_t Find(std::string_view text, std::string_view set, size_t from) {
  return std::min(text.find_first_of(set, from), text.size());
}

size_t Skip(std::string_view text, std::string_view set, size_t from) {
  return std::min(text.find_first_not_of(set, from), text.size());
}

bool IsSecretName(std::string_view name) {
  const auto ends_with = [&](std::string_view ending) {
    return name.size() >= ending.size() &&
           EqualsIgnoringCase(Slice(name, name.size() - ending.size()), ending);
  };
  const auto ends_with_word = [&](std::string_view word) {
    if (!ends_with(word)) return false;
    const size_t at = name.size() - word.size();
    return at == 0 || !IsAlphanumeric(name[at - 1]) || (name[at] < 'a' && name[at - 1] >= 'a');
  };
  return std::ranges::any_of(kSecretEndings, ends_with) ||
         std::ranges::any_of(kSecretLastWords, ends_with_word);
}

// Unlike a name such as hf_model_weights_v2, a token has capitals or many digits.
bool LooksLikeToken(std::string_view word) {
  constexpr size_t kMinSize = 20;
  const auto is_random = [](char c) { return IsAlphanumeric(c) && c < 'a'; };
  return word.size() >= kMinSize &&
         static_cast<size_t>(std::ranges::count_if(word, is_random)) >= word.size() / 4 &&
         std::ranges::any_of(kTokenPrefixes, [&](auto prefix) { return word.starts_with(prefix); });
}

bool IsScheme(std::string_view word) {
  return EqualsIgnoringCase(word, "bearer") || EqualsIgnoringCase(word, "basic");
}

struct Span {
  size_t begin = 0;
  size_t end = 0;
};

// The user and password of the URL whose "://" ends at `at`. A password may hold a bare / or @.
Span UrlCredentials(std::string_view text, size_t at) {
  const std::string_view host = Slice(text, at, Find(text, "/ \t\r\n", at));
  const std::string_view url = Slice(text, at, Find(text, kSpaces, at));
  const size_t colon = host.find(':');
  const bool is_cut_short = !IsOneOf('@', host) && colon != std::string_view::npos &&
                            !ParseNumber(Slice(host, colon + 1));
  const size_t size = (is_cut_short ? url : host).rfind('@');
  return size == std::string_view::npos ? Span{} : Span{at, at + size};
}

// A value inside a longer text: a shell command, a query, JSON or a header.
Span ValueAt(std::string_view text, size_t at) {
  at = Skip(text, kSpaces, at);
  if (at < text.size() && IsOneOf(text[at], "'\"")) {
    size_t end = at + 1;
    while (end < text.size() && text[end] != text[at]) end += text[end] == '\\' ? 2 : 1;
    return {at + 1, std::min(end, text.size())};
  }
  const size_t end = Find(text, " \t\r\n&", at);
  return {at, IsScheme(Slice(text, at, end)) ? Find(text, kSpaces, Skip(text, kSpaces, end)) : end};
}

// An option may take several values. They end at the next option, or at a script to run.
bool MayBeFurtherValue(std::string_view word) {
  return !word.empty() && !word.starts_with('-') && !word.ends_with(".py") &&
         !word.ends_with(".sh");
}

// The values of an option inside a shell command.
Span ValuesAt(std::string_view text, size_t at) {
  Span values = ValueAt(text, at);
  for (Span last = values; last.begin < last.end;) {
    const bool was_quoted = IsOneOf(text[last.begin - 1], "'\"");
    const size_t after = std::min(last.end + (was_quoted ? 1 : 0), text.size());
    const size_t next = Skip(text, " \t", after);
    if (next == after || next == text.size() || text[after - 1] == ';' ||
        IsOneOf(text[next], ";&|<>\r\n")) {
      break;
    }
    last = ValueAt(text, next);
    if (!MayBeFurtherValue(Slice(text, last.begin, last.end))) break;
    values.end = last.end;
  }
  return values;
}

// The secret that `name` is or introduces, if any.
Span SecretAt(std::string_view text, Span name) {
  const std::string_view word = Slice(text, name.begin, name.end);
  if (Slice(text, name.end).starts_with("://")) return UrlCredentials(text, name.end + 3);
  if (LooksLikeToken(word)) return name;
  if (!IsSecretName(word) && !EqualsIgnoringCase(word, "bearer")) return {};
  const size_t next = Skip(text, "'\"] \t", name.end);
  if (next == text.size()) return {};
  if (name.begin == 0 && text[name.end] == '=') return {name.end + 1, text.size()};
  if (IsOneOf(text[next], "=:")) return ValueAt(text, next + 1);
  const bool takes_word = word.starts_with('-') || IsScheme(word);
  const bool has_word = text[name.end] == ' ' && !Slice(text, next).starts_with("--");
  if (!takes_word || !has_word) return {};
  return word.starts_with('-') ? ValuesAt(text, name.end) : ValueAt(text, name.end);
}

Text WithoutSecrets(std::string_view text) {
  Text out;
  size_t copied = 0;
  for (size_t at = 0; at < text.size();) {
    size_t end = at;
    while (end < text.size() && IsNameCharacter(text[end])) ++end;
    const Span secret = end == at ? Span{} : SecretAt(text, {at, end});
    if (secret.begin < secret.end) {
      out.Append(Slice(text, copied, secret.begin)).Append(kHidden);
      copied = secret.end;
    }
    at = std::max({at + 1, end, copied});
  }
  return out.Append(Slice(text, copied));
}

bool IsSecretFlag(std::string_view argument) {
  return argument.starts_with('-') && std::ranges::all_of(argument, IsNameCharacter) &&
         IsSecretName(argument);
}

}  // namespace

Text CommandWithoutSecrets(std::string_view arguments) {
  Text command;
  bool follows_flag = false;
  bool is_secret = false;
  // An argument that was not read to its end is left out: its secret might not be recognised.
  for (size_t end = 0; (end = arguments.find('\0')) != std::string_view::npos;) {
    const std::string_view argument = Slice(arguments, 0, end);
    arguments.remove_prefix(end + 1);
    if (!command.view().empty()) command.Append(" ");
    is_secret =
        follows_flag ? !argument.starts_with("--") : is_secret && MayBeFurtherValue(argument);
    AppendShellWord(command, is_secret ? kHidden : WithoutSecrets(argument).view());
    follows_flag = IsSecretFlag(argument);
  }
  constexpr size_t kMaxSize = 3800;
  if (arguments.empty() && command.view().size() <= kMaxSize) return command;
  return Join({Slice(command.view(), 0, kMaxSize), " ..."});
}

}  // namespace vramshim::shim
