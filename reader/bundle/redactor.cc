#include "reader/bundle/redactor.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "reader/analysis/process/process.h"
#include "recorder/fact_names.h"
#include "recorder/witness.h"

namespace vramshim::bundle {
namespace {

// A shorter name turns up inside too many other words.
constexpr size_t kDistinctiveSize = 5;
constexpr std::string_view kNotInNames = "/:,;'\" \t\n";

bool IsDigits(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isdigit); }

bool IsAddress(std::string_view text) {
  const std::vector<std::string_view> parts = absl::StrSplit(text, '.', absl::SkipEmpty());
  return parts.size() == 4 && std::ranges::all_of(parts, IsDigits);
}

bool IsWordAt(std::string_view text, size_t at) {
  return at < text.size() && absl::ascii_isalnum(text[at]);
}

// The NAME of a path that begins "/home/NAME", as a part of it. Empty for other text.
std::string_view OwnerOfHome(std::string_view text) {
  for (const std::string_view homes : {"/home/", "/users/"}) {
    if (!absl::StartsWithIgnoreCase(text, homes)) continue;
    text.remove_prefix(homes.size());
    return text.substr(0, text.find_first_of(kNotInNames));
  }
  return {};
}

std::string VariableOrEmpty(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

Redactor::Redactor(const std::vector<const ProcessInfo*>& processes,
                   const std::vector<std::string>& other_words) {
  // First, so that their numbers follow the ranks.
  for (const ProcessInfo* process : processes)
    AddHost(FindFact(process->facts, fact::kHost).value_or(""));
  for (const ProcessInfo* process : processes) LearnFrom(*process);
  if (const passwd* const account = getpwuid(getuid())) AddUser(account->pw_name);
  AddUser(VariableOrEmpty("USER"));
  AddHome(VariableOrEmpty("HOME"));
  char host[HOST_NAME_MAX + 1] = {};
  if (gethostname(host, HOST_NAME_MAX) == 0) AddHost(host);
  for (const std::string& word : other_words) {
    if (!word.empty()) Add({word, absl::StrCat("word", ++counts_["word"]), false});
  }
}

void Redactor::LearnFrom(const ProcessInfo& process) {
  const auto fact = [&](std::string_view name) {
    return FindFact(process.facts, name).value_or("");
  };
  AddUser(fact(fact::kUser));
  AddName(fact("env.SLURM_CLUSTER_NAME"), "cluster");
  LearnFromCommand(fact(fact::kCommand));
  // A launch on several nodes with no other name goes by "MASTER_ADDR-MASTER_PORT".
  const size_t dash = process.job.rfind('-');
  if (process.world_size > 1 && process.job != fact(fact::kLaunch) && dash != std::string::npos &&
      IsDigits(process.job.substr(dash + 1)) && fact("env.VRAMSHIM_JOB_ID").empty()) {
    AddHost(process.job.substr(0, dash));
  }
  for (const auto& [name, value] : process.facts) {
    for (size_t at = value.find('/'); at != std::string::npos; at = value.find('/', at + 1)) {
      AddUser(std::string(OwnerOfHome(std::string_view(value).substr(at))));
    }
  }
}

void Redactor::LearnFromCommand(std::string_view command) {
  bool names_hosts = false;
  for (const std::string_view word :
       absl::StrSplit(command, absl::ByAnyChar(" ='"), absl::SkipEmpty())) {
    for (const std::string_view part : absl::StrSplit(word, absl::ByAnyChar(",:/@"))) {
      const bool is_host = names_hosts && !word.starts_with('-') && !absl::StrContains(word, '/');
      if (is_host || IsAddress(part)) AddHost(part);
    }
    if (const size_t scheme = word.find("://"); scheme != std::string_view::npos) {
      std::string_view server = word.substr(scheme + 3);
      server = server.substr(0, server.find('/'));
      server.remove_prefix(server.rfind('@') + 1);
      AddHost(server.substr(0, server.find(':')));
    }
    names_hosts = std::ranges::any_of(
        std::initializer_list<std::string_view>{"addr", "address", "host", "hosts", "endpoint",
                                                "nodelist"},
        [&](std::string_view ending) { return absl::EndsWithIgnoreCase(word, ending); });
  }
}

void Redactor::AddUser(const std::string& name) {
  if (stand_ins_.contains(absl::AsciiStrToLower(name)) || AddName(name, "user").empty()) return;
  if (const passwd* const account = getpwnam(name.c_str())) AddHome(account->pw_dir);
}

void Redactor::AddHome(std::string_view folder) {
  while (folder.ends_with('/')) folder.remove_suffix(1);
  if (folder.starts_with('/')) Add({std::string(folder), "~", true});
}

void Redactor::AddHost(std::string_view name) {
  if (name == "localhost" || name.starts_with("127.") || name == "0.0.0.0") return;
  const size_t dot = IsAddress(name) ? std::string_view::npos : name.find('.');
  const std::string stand_in = AddName(name.substr(0, dot), "host");
  if (dot == std::string_view::npos) return;
  AddName(name, "host", stand_in);
  if (const std::string_view domain = name.substr(dot + 1); absl::StrContains(domain, '.')) {
    AddName(domain, "domain");
  }
}

std::string Redactor::AddName(std::string_view name, std::string_view kind, std::string stand_in) {
  if (IsDigits(name)) return "";
  const auto [entry, added] = stand_ins_.try_emplace(absl::AsciiStrToLower(name));
  if (added) {
    entry->second = stand_in.empty() ? absl::StrCat(kind, ++counts_[kind]) : std::move(stand_in);
    Add({entry->first, entry->second, name.size() < kDistinctiveSize || IsAddress(name)});
  }
  return entry->second;
}

void Redactor::Add(Secret secret) {
  auto& alike = secrets_[static_cast<uint8_t>(absl::ascii_tolower(secret.text[0]))];
  const auto is_shorter = [&](const Secret& other) {
    return other.text.size() < secret.text.size();
  };
  const auto place = std::ranges::find_if(alike, is_shorter);
  alike.insert(place, std::move(secret));
}

const Redactor::Secret* Redactor::FindAt(std::string_view text, size_t at) const {
  for (const Secret& secret : secrets_[static_cast<uint8_t>(absl::ascii_tolower(text[at]))]) {
    if (!absl::StartsWithIgnoreCase(text.substr(at), secret.text)) continue;
    const bool stands_alone =
        (at == 0 || !IsWordAt(text, at - 1)) && !IsWordAt(text, at + secret.text.size());
    if (stands_alone || !secret.is_whole_word) return &secret;
  }
  return nullptr;
}

std::string Redactor::Apply(std::string_view text) const {
  std::string result;
  for (size_t at = 0; at < text.size();) {
    if (const Secret* const secret = FindAt(text, at)) {
      result += secret->stand_in;
      at += secret->text.size();
    } else if (const std::string_view owner = OwnerOfHome(text.substr(at)); !owner.empty()) {
      result += at != 0 && IsWordAt(text, at - 1) ? "/~" : "~";
      at = owner.data() + owner.size() - text.data();
    } else {
      result += text[at++];
    }
  }
  return result;
}

std::string Redactor::ApplyToFact(std::string_view text) const {
  const std::string_view name = text.substr(0, text.find('='));
  const std::string_view value = text.substr(name.size());
  if (name == witness::kNameFact || name == fact::kAllocatorBackend) return std::string(text);
  return absl::StrCat(name, Apply(value));
}

}  // namespace vramshim::bundle
