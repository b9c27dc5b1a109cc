#include "common/secret_names.h"

#include <algorithm>
#include <span>

#include "common/text.h"

namespace vramshim::shim {
namespace {

using Words = std::span<const std::string_view>;

// These may stand anywhere in a name, and end a longer word too, as in PGPASSWORD.
constexpr std::string_view kSecretEndings[] = {
    "secret",    "secrets",    "password",    "passwords",     "passwd",     "passphrase",
    "apikey",    "apikeys",    "accesskey",   "secretkey",     "privatekey", "authkey",
    "authtoken", "credential", "credentials", "authorization", "webhook",    "webhooks"};
constexpr std::string_view kSecretWords[] = {"auth", "oauth", "login", "bearer", "creds", "jwt"};
// Before "key" or "token", these leave no doubt.
constexpr std::string_view kIssuers[] = {
    "access",  "account", "admin",   "anthropic",   "api",     "app",    "aws",    "azure",
    "bot",     "client",  "comet",   "encryption",  "gh",      "github", "gitlab", "hf",
    "hub",     "license", "master",  "huggingface", "neptune", "ngc",    "openai", "private",
    "refresh", "sas",     "service", "session",     "signing", "slack",  "ssh",    "wandb"};
constexpr std::string_view kDoubtfulWords[] = {"pass", "pwd",       "pw",     "sig",
                                               "pat",  "signature", "cookie", "cookies"};
// Before "key", "token" or "pass", these speak of a model or of its data.
constexpr std::string_view kHarmlessKinds[] = {
    "audio",  "backward", "blank",  "bos",  "cache",       "class",   "cls",   "column", "data",
    "end",    "eod",      "eos",    "eot",  "first",       "forward", "image", "img",    "input",
    "label",  "last",     "mask",   "max",  "metric",      "min",     "new",   "next",   "num",
    "output", "pad",      "patch",  "per",  "placeholder", "prompt",  "sep",   "sort",   "special",
    "start",  "stop",     "target", "text", "unk",         "video",   "vision"};
// After "key" or "token", these only say which one it is.
constexpr std::string_view kVariants[] = {"base", "dev", "list",   "prod",  "read", "ro",
                                          "rw",   "str", "string", "value", "write"};
// At a name's end, these say that the value is only about the secret.
constexpr std::string_view kDescriptions[] = {
    "backend",  "count",   "dir",   "enabled", "env",  "expiry", "file", "folder", "host",
    "len",      "length",  "limit", "method",  "mode", "name",   "node", "path",   "port",
    "provider", "retries", "size",  "timeout", "ttl",  "type",   "var"};

bool IsAmong(std::string_view word, Words words) {
  return std::ranges::any_of(words, [&](auto each) { return EqualsIgnoringCase(word, each); });
}

bool EndsWith(std::string_view word, std::string_view ending) {
  return word.size() >= ending.size() &&
         EqualsIgnoringCase(Slice(word, word.size() - ending.size()), ending);
}

bool IsCapital(char c) { return c >= 'A' && c <= 'Z'; }
bool IsSmall(char c) { return c >= 'a' && c <= 'z'; }
bool IsLetter(char c) { return IsCapital(c) || IsSmall(c); }

// Words end at anything but a letter, and where a capital begins the next, as in myAPIKey.
std::string_view TakeWord(std::string_view& name) {
  while (!name.empty() && !IsLetter(name[0])) name.remove_prefix(1);
  size_t size = std::min<size_t>(name.size(), 1);
  for (; size < name.size() && IsLetter(name[size]); ++size) {
    const bool small_follows = size + 1 < name.size() && IsSmall(name[size + 1]);
    if (IsCapital(name[size]) && (IsSmall(name[size - 1]) || small_follows)) break;
  }
  const std::string_view word = Slice(name, 0, size);
  name.remove_prefix(size);
  return word;
}

Secrecy SecrecyOfWord(std::string_view before, std::string_view word, std::string_view after) {
  using enum Secrecy;
  if (IsAmong(word, kSecretWords) ||
      std::ranges::any_of(kSecretEndings, [&](auto ending) { return EndsWith(word, ending); })) {
    return kCertain;
  }
  const bool is_token = EndsWith(word, "token");
  const bool is_key = EqualsIgnoringCase(word, "key");
  const bool is_plural = EqualsIgnoringCase(word, "tokens") || EqualsIgnoringCase(word, "keys");
  if ((is_token || is_key || is_plural) && IsAmong(before, kIssuers)) return kCertain;
  if (IsAmong(before, kHarmlessKinds) || !(after.empty() || IsAmong(after, kVariants))) {
    return kNone;
  }
  if (is_token) return kCertain;
  return is_key || IsAmong(word, kDoubtfulWords) ? kPossible : kNone;
}

}  // namespace

Secrecy SecrecyOf(std::string_view name) {
  if (name.starts_with("--no-") || name.starts_with("--no_")) return Secrecy::kNone;
  Secrecy secrecy = Secrecy::kNone;
  std::string_view before;
  for (std::string_view word = TakeWord(name); !word.empty();) {
    const std::string_view after = TakeWord(name);
    if (after.empty() && IsAmong(word, kDescriptions)) return Secrecy::kNone;
    secrecy = std::max(secrecy, SecrecyOfWord(before, word, after));
    before = word;
    word = after;
  }
  return secrecy;
}

bool NamesUser(std::string_view name) {
  return name == "-u" || EndsWith(name, "user") || EndsWith(name, "username");
}

}  // namespace vramshim::shim
