#include "common/secrets.h"

#include <algorithm>
#include <utility>

namespace vramshim::shim {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";
constexpr size_t kShortestToken = 20;

// GitHub, GitLab, Slack, Google, NVIDIA, W&B, OpenAI, Anthropic, Stripe, Docker, PyPI and
// Tailscale.
constexpr std::string_view kTokenPrefixes[] = {
    "ghp_",      "gho_",     "ghs_",    "ghu_",     "ghr_",      "github_pat_", "glpat-",
    "xoxb-",     "xoxp-",    "xoxa-",   "xapp-",    "AIza",      "ya29.",       "nvapi-",
    "wandb_v1_", "sk-proj-", "sk-ant-", "sk_live_", "dckr_pat_", "pypi-AgE",    "tskey-"};
// These begin harmless names too. Hugging Face, OpenAI and its kin, AWS, Databricks, and JWTs.
constexpr std::string_view kShortTokenPrefixes[] = {"hf_",  "api_org_", "sk-",   "gsk_",
                                                    "r8_",  "xai-",     "pplx-", "npm_",
                                                    "AKIA", "ASIA",     "dapi",  "eyJ"};
// Whoever knows such a URL's path can post to it.
constexpr std::string_view kSignsOfWebhooks[] = {"hooks.",    "webhook",          "/hook/",
                                                 "/hooks/",   "api.telegram.org", "hc-ping.com",
                                                 "ifttt.com", "ntfy.sh"};

bool IsNameCharacter(char c) { return IsAlphanumeric(c) || c == '-' || c == '_' || c == '.'; }
bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsUpper(char c) { return c >= 'A' && c <= 'Z'; }
bool IsLower(char c) { return c >= 'a' && c <= 'z'; }

size_t Find(std::string_view text, std::string_view set, size_t from) {
  return std::min(text.find_first_of(set, from), text.size());
}

size_t Skip(std::string_view text, std::string_view set, size_t from) {
  return std::min(text.find_first_not_of(set, from), text.size());
}

std::string_view Within(std::string_view text, Span span) {
  return Slice(text, span.begin, span.end);
}

std::string_view LongestRun(std::string_view text) {
  std::string_view longest;
  for (size_t at = 0, begin = 0; at < text.size(); ++at) {
    if (!IsAlphanumeric(text[at])) begin = at + 1;
    if (at + 1 - begin > longest.size()) longest = Slice(text, begin, at + 1);
  }
  return longest;
}

// Unlike a commit or a checksum, it has both small letters and capitals.
bool LooksLikeBareToken(std::string_view word) {
  const std::string_view run = LongestRun(word);
  return LooksRandom(run) && std::ranges::any_of(run, IsUpper) && std::ranges::any_of(run, IsLower);
}

// Unlike a name such as hf_Llama-3.1-8B-Instruct, a token goes on unbroken for long.
bool HasTokenPrefix(std::string_view word) {
  if (word.size() < kShortestToken) return false;
  const auto starts = [&](std::string_view prefix) { return word.starts_with(prefix); };
  if (std::ranges::any_of(kTokenPrefixes, starts)) return true;
  if (std::ranges::none_of(kShortTokenPrefixes, starts)) return false;
  constexpr size_t kEnoughToJudge = 128;
  constexpr size_t kLongerThanAWord = 16;
  constexpr size_t kLongerThanAName = 30;
  const std::string_view run = LongestRun(Slice(word, 0, kEnoughToJudge));
  const size_t small = std::ranges::count_if(run, IsLower);
  const bool is_camel_case = small > run.size() * 3 / 4 && small != run.size();
  return run.size() >= (is_camel_case ? kLongerThanAName : kLongerThanAWord);
}

// A token of a well-known form, which may follow other words, as in run-hf_....
Span TokenWithin(std::string_view text, Span word) {
  for (size_t at = word.begin; at + kShortestToken <= word.end; ++at) {
    if ((at == word.begin || !IsAlphanumeric(text[at - 1])) &&
        HasTokenPrefix(Slice(text, at, word.end))) {
      return {at, word.end};
    }
  }
  return {};
}

// The user and password of the URL whose "://" ends at `at`. A password may hold a bare / or @.
Span UrlCredentials(std::string_view text, size_t at) {
  constexpr size_t kLongestUrl = 4096;
  std::string_view url = Slice(text, at, at + kLongestUrl);
  url = Slice(url, 0, url.find("://"));
  url = Slice(url, 0, Find(url, kSpaces, 0));
  const std::string_view host = Slice(url, 0, url.find('/'));
  const size_t colon = host.find(':');
  const bool is_cut_short = !IsOneOf('@', host) && colon != std::string_view::npos &&
                            !ParseNumber(Slice(host, colon + 1));
  const size_t size = (is_cut_short ? url : host).rfind('@');
  return size == std::string_view::npos ? Span{} : Span{at, at + size};
}

// All that follows the host, if that is a webhook's.
Span WebhookPath(std::string_view text, Span host) {
  const bool is_in_url =
      Slice(text, 0, host.begin).ends_with("://") || Slice(text, 0, host.begin).ends_with('@');
  if (!is_in_url && !Within(text, host).ends_with(".com")) return {};
  const size_t slash = Skip(text, ":0123456789", host.end);
  if (slash == text.size() || text[slash] != '/') return {};
  constexpr std::string_view kEnds = " \t\r\n'\"\\";
  constexpr size_t kEnoughToJudge = 256;
  std::string_view url = Slice(text, host.begin, slash + kEnoughToJudge);
  url = Slice(url, 0, Find(url, kEnds, 0));
  const auto has = [&](std::string_view sign) { return url.find(sign) != std::string_view::npos; };
  const std::string_view path = Slice(url, slash - host.begin, url.find('?'));
  if (std::ranges::none_of(kSignsOfWebhooks, has) && !LooksLikeBareToken(path)) return {};
  return {slash + 1, Find(text, kEnds, slash)};
}

bool IsScheme(std::string_view word) {
  return EqualsIgnoringCase(word, "bearer") || EqualsIgnoringCase(word, "basic") ||
         EqualsIgnoringCase(word, "token");
}

// A value inside a longer text: a shell command, a query, JSON or a header.
Span ValueAt(std::string_view text, size_t at) {
  at = Skip(text, kSpaces, at);
  if (at == text.size()) return {at, at};
  if (text[at] == '[') return {at + 1, Find(text, "]", at)};
  // These quotes are themselves within quotes.
  if (Slice(text, at).starts_with("\\\"")) {
    return {at + 2, std::min(text.find("\\\"", at + 2), text.size())};
  }
  if (IsOneOf(text[at], "'\"")) {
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
  for (Span last = values; !last.empty();) {
    const bool was_quoted = IsOneOf(text[last.begin - 1], "'\"");
    const size_t after = std::min(last.end + (was_quoted ? 1 : 0), text.size());
    const size_t next = Skip(text, " \t", after);
    if (next == after || next == text.size() || text[after - 1] == ';' ||
        IsOneOf(text[next], ";&|<>\r\n")) {
      break;
    }
    last = ValueAt(text, next);
    if (!MayBeFurtherValue(Within(text, last))) break;
    values.end = last.end;
  }
  return values;
}

// Of "user:password", but not of docker's "1000:1000".
Span PasswordOfUser(std::string_view text, Span value) {
  const size_t colon = Within(text, value).find(':');
  if (colon == std::string_view::npos || ParseNumber(Slice(Within(text, value), 0, colon))) {
    return {};
  }
  return {value.begin + colon + 1, value.end};
}

// The start of the value at `at`. To look no further keeps the search linear.
std::string_view Glimpse(std::string_view text, size_t at) {
  constexpr size_t kEnoughToJudge = 128;
  text = Slice(text, 0, at + kEnoughToJudge);
  return Within(text, ValueAt(text, at));
}

// `sign` is the = or : after the name. Neither a tensor's label, such as "auth:output", nor
// "decode token: done" holds a secret.
bool IsSecretInProse(std::string_view text, Span name, size_t sign, Secrecy secrecy) {
  constexpr size_t kLongestCount = 7;
  const std::string_view value = Glimpse(text, sign + 1);
  if (secrecy == Secrecy::kPossible) return LooksLikePassword(value);
  if (Skip(value, "0123456789/,.;)", 0) == value.size()) return value.size() > kLongestCount;
  if (text[sign] != ':' || sign != name.end) return !value.starts_with('=');
  const bool is_label = value.data() == &text[sign] + 1;
  const bool is_sentence = EqualsIgnoringCase(Within(text, name), "token");
  return !(is_label || is_sentence) ||
         std::ranges::any_of(Slice(value, 0, value.find('[')), IsDigit);
}

// The secret that `name` introduces, if any.
Span SecretAfter(std::string_view text, Span name, TextKind kind) {
  const size_t next = Skip(text, "\\'\"] \t", name.end);
  if (next == text.size() || Slice(text, next).starts_with("::")) return {};
  const bool has_sign = IsOneOf(text[next], "=:");
  const bool has_word = text[name.end] == ' ' && !Slice(text, next).starts_with("--");
  if (!has_sign && !has_word) return {};
  const std::string_view word = Within(text, name);
  const bool is_option = word.starts_with('-');
  const size_t start = has_sign ? next + 1 : name.end;
  const Secrecy secrecy = SecrecyOf(word);
  if (secrecy == Secrecy::kNone) {
    const bool has_password = is_option && NamesUser(word) && IsOneOf(':', Glimpse(text, start)) &&
                              !IsDigit(Glimpse(text, start)[0]);
    return has_password ? PasswordOfUser(text, ValueAt(text, start)) : Span{};
  }
  if (!has_sign) {
    if (is_option) return ValuesAt(text, start);
    // As in "Bearer ..." and "wandb login ...".
    const bool is_secret =
        EqualsIgnoringCase(word, "bearer") ||
        (secrecy == Secrecy::kCertain && LooksLikePassword(Glimpse(text, start)));
    return is_secret ? ValueAt(text, start) : Span{};
  }
  if (kind == TextKind::kProse && !is_option && !IsSecretInProse(text, name, next, secrecy)) {
    return {};
  }
  const bool is_whole_argument =
      kind == TextKind::kArgument && text[name.end] == '=' && Skip(text, "+", 0) == name.begin;
  return is_whole_argument ? Span{start, text.size()} : ValueAt(text, start);
}

// The secret that `word` is or introduces, if any.
Span SecretAt(std::string_view text, Span word, TextKind kind) {
  const std::string_view rest = Slice(text, word.end);
  if (rest.starts_with("://")) return UrlCredentials(text, word.end + 3);
  if (const Span token = TokenWithin(text, word); !token.empty()) return token;
  if (const Span path = WebhookPath(text, word); !path.empty()) return path;
  if (Within(text, word) == "PRIVATE" && rest.starts_with(" KEY-----")) {
    return {Skip(text, " KEY-", word.end), text.size()};
  }
  const bool is_in_path = rest.starts_with('/') || Slice(text, 0, word.begin).ends_with('/');
  // Prose may be a mangled C++ name, which looks just as random.
  if (kind != TextKind::kProse && !is_in_path && LooksLikeBareToken(Within(text, word))) {
    return word;
  }
  return SecretAfter(text, word, kind);
}

Text WithoutSecrets(std::string_view argument) {
  Text out;
  size_t copied = 0;
  for (Span secret; !(secret = FindSecret(argument, copied, TextKind::kArgument)).empty();) {
    out.Append(Slice(argument, copied, secret.begin)).Append(kMask);
    copied = secret.end;
  }
  return out.Append(Slice(argument, copied));
}

}  // namespace

bool LooksLikePassword(std::string_view value) {
  constexpr size_t kShortest = 12;
  const std::string_view run = LongestRun(value);
  const size_t digits = std::ranges::count_if(run, IsDigit);
  return LooksRandom(run) ||
         (run.size() >= kShortest && digits > 1 && digits < run.size() && !IsOneOf(' ', value));
}

bool LooksRandom(std::string_view value) {
  const std::string_view run = LongestRun(value);
  size_t changes = 0;
  // Small letters after a capital are how words are written, so that change does not count.
  for (size_t at = 1; at < run.size(); ++at) {
    const char before = run[at - 1];
    if (IsDigit(before) != IsDigit(run[at]) || (IsLower(before) && IsUpper(run[at]))) ++changes;
  }
  return run.size() >= kShortestToken && changes * 10 >= run.size() * 3;
}

Span FindSecret(std::string_view text, size_t from, TextKind kind) {
  for (size_t at = from; at < text.size();) {
    size_t end = at;
    while (end < text.size() && IsNameCharacter(text[end])) ++end;
    const Span secret = end == at ? Span{} : SecretAt(text, {at, end}, kind);
    if (!secret.empty()) return secret;
    at = std::max(at + 1, end);
  }
  return {};
}

Text ArgumentMasker::Next(std::string_view argument) {
  using enum Expects;
  const Expects expected = std::exchange(expects_, kAnything);
  if ((expected == kSecret && !argument.starts_with("--")) ||
      (expected == kFurtherSecret && MayBeFurtherValue(argument))) {
    expects_ = kFurtherSecret;
    return Text(kMask);
  }
  if (argument.starts_with('-') && std::ranges::all_of(argument, IsNameCharacter)) {
    if (NamesUser(argument)) expects_ = kUser;
    if (SecrecyOf(argument) != Secrecy::kNone) expects_ = kSecret;
  } else if (const Span password = PasswordOfUser(argument, {0, argument.size()});
             expected == kUser && !password.empty()) {
    return Join({Slice(argument, 0, password.begin), kMask});
  }
  return WithoutSecrets(argument);
}

Text CommandWithoutSecrets(std::string_view arguments) {
  Text command;
  ArgumentMasker masker;
  // An argument that was not read to its end is left out: its secret might not be recognised.
  for (size_t end = 0; (end = arguments.find('\0')) != std::string_view::npos;) {
    if (!command.view().empty()) command.Append(" ");
    AppendShellWord(command, masker.Next(Slice(arguments, 0, end)).view());
    arguments.remove_prefix(end + 1);
  }
  constexpr size_t kMaxSize = 3800;
  if (arguments.empty() && command.view().size() <= kMaxSize) return command;
  return Join({Slice(command.view(), 0, kMaxSize), " ..."});
}

}  // namespace vramshim::shim
