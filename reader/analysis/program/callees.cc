#include "reader/analysis/program/callees.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "reader/analysis/text/words.h"

namespace vramshim {
namespace {

using SourceLines = std::span<const std::string_view>;

// A name with its attributes and indexes. `self.layers[i].mlp` is {"self", ".layers.*.mlp"}.
struct NameChain {
  std::string_view head;
  std::string tail;
  bool is_called = false;
};

bool IsInName(char letter) { return absl::ascii_isalnum(letter) || letter == '_'; }

std::string_view TakeName(std::string_view& code) {
  const auto length = static_cast<size_t>(std::ranges::find_if_not(code, IsInName) - code.begin());
  const std::string_view name = code.substr(0, length);
  code.remove_prefix(length);
  return name;
}

// Returns what was between the brackets.
std::string_view TakeIndex(std::string_view& code) {
  size_t end = 1;
  for (int depth = 1; end < code.size() && depth != 0; ++end) {
    depth += static_cast<int>(code[end] == '[') - static_cast<int>(code[end] == ']');
  }
  const std::string_view index = code.substr(0, end);
  code.remove_prefix(end);
  return index;
}

std::string_view BareCode(std::string_view line) {
  constexpr size_t kLongest = 1024;
  line = line.substr(0, kLongest);
  return absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
}

std::vector<NameChain> ChainsIn(std::string_view code) {
  std::vector<NameChain> chains;
  while (!code.empty()) {
    // An attribute of a result, as in `f(x).view()`, starts no chain.
    if (absl::ConsumePrefix(&code, ".")) {
      TakeName(code);
      continue;
    }
    NameChain chain{TakeName(code)};
    if (chain.head.empty()) {
      code.remove_prefix(1);
      continue;
    }
    while (code.starts_with('.') || code.starts_with('[')) {
      if (absl::ConsumePrefix(&code, ".")) {
        absl::StrAppend(&chain.tail, ".", TakeName(code));
      } else if (!absl::StrContains(TakeIndex(code), ':')) {
        chain.tail += ".*";
      }
    }
    chain.is_called = code.starts_with('(');
    chains.push_back(std::move(chain));
  }
  return chains;
}

// The one attribute of `self` in an expression.
std::optional<NameChain> OnlyAttributeIn(std::string_view code) {
  std::vector<NameChain> chains = ChainsIn(code);
  std::erase_if(chains, [](const NameChain& chain) { return chain.head != "self"; });
  return chains.size() == 1 ? std::optional(chains.front()) : std::nullopt;
}

std::optional<std::string> ItemsOf(std::string_view iterable) {
  const std::optional<NameChain> chain = OnlyAttributeIn(iterable);
  if (!chain) return std::nullopt;
  std::string_view tail = chain->tail;
  const auto drop = [&](std::string_view method) { return absl::ConsumeSuffix(&tail, method); };
  if (chain->is_called && !drop(".values") && !drop(".items") && !drop(".children")) return {};
  return absl::StrCat(tail, ".*");
}

// What a local name stands for, by the latest loop or assignment in its function that sets it.
std::optional<std::string> FindBinding(std::string_view name, SourceLines above) {
  for (auto line = above.rbegin(); line != above.rend(); ++line) {
    std::string_view code = BareCode(*line);
    if (code.starts_with("def ")) break;
    const bool is_loop = absl::ConsumePrefix(&code, "for ");
    const std::string_view sign = is_loop ? " in " : " = ";
    const size_t middle = code.find(sign);
    if (middle == code.npos) continue;
    const std::vector<NameChain> targets = ChainsIn(code.substr(0, middle));
    if (std::ranges::count(targets, name, &NameChain::head) == 0) continue;
    const std::string_view value = code.substr(middle + sign.size());
    if (is_loop) return ItemsOf(value);
    const std::vector<NameChain> chains = ChainsIn(value);
    if (chains.size() != 1 || chains[0].head != "self" || chains[0].is_called) break;
    return chains[0].tail;
  }
  return std::nullopt;
}

bool DefinesFunction(SourceLines lines, std::string_view name) {
  const std::string opening = absl::StrCat("def ", name, "(");
  return std::ranges::any_of(lines, [&](std::string_view line) {
    return absl::StripLeadingAsciiWhitespace(line).starts_with(opening);
  });
}

// Whether the class around the line has `self.NAME = CLASS(`.
bool IsMadeAs(const ModuleCall& call, std::string_view path) {
  const std::string opening = absl::StrCat("self", path, " = ");
  for (size_t i = call.line; i-- != 0;) {
    std::string_view code = BareCode(call.lines[i]);
    if (code.starts_with("class ")) break;
    if (!absl::ConsumePrefix(&code, opening)) continue;
    code = code.substr(0, code.find('('));
    if (code.substr(code.rfind('.') + 1) == call.callee_class) return true;
  }
  return false;
}

// Such a call is of a function or a class, and not of a module.
bool IsPlainCall(const NameChain& chain, SourceLines lines) {
  if (chain.head == "self") {
    return !chain.tail.empty() && DefinesFunction(lines, std::string_view(chain.tail).substr(1));
  }
  return !chain.tail.empty() || absl::ascii_isupper(chain.head.front()) ||
         IsAny(chain.head, {"len", "range", "enumerate", "zip", "list", "tuple", "dict", "int",
                            "float", "sum", "min", "max", "super", "isinstance"}) ||
         DefinesFunction(lines, chain.head);
}

std::optional<std::string> PathOfChain(const NameChain& chain, const ModuleCall& call) {
  if (chain.head == "self") return chain.tail;
  // A comprehension has its loop on the same line.
  const std::string_view code = BareCode(call.lines[call.line]);
  const size_t loop = code.rfind(" for ");
  const std::string_view own_loop = loop == code.npos ? "" : code.substr(loop);
  std::optional<std::string> bound = FindBinding(chain.head, {&own_loop, 1});
  if (!bound) bound = FindBinding(chain.head, call.lines.first(call.line));
  return bound ? std::optional(*bound + chain.tail) : std::nullopt;
}

// It is the first argument, which may be on the next line.
std::optional<std::string> FindHandedOn(const ModuleCall& call) {
  std::string code(BareCode(call.lines[call.line]));
  if (code.ends_with('(') && call.line + 1 < call.lines.size()) {
    code += BareCode(call.lines[call.line + 1]);
  }
  const std::vector<NameChain> chains = ChainsIn(code);
  const auto wrapper = std::ranges::find_if(chains, [](const NameChain& chain) {
    return chain.is_called && absl::StrContains(absl::StrCat(chain.head, chain.tail), "checkpoint");
  });
  if (wrapper == chains.end() || wrapper + 1 == chains.end()) return std::nullopt;
  NameChain argument = wrapper[1];
  argument.tail = std::string(absl::StripSuffix(argument.tail, ".__call__"));
  return argument.is_called ? std::nullopt : PathOfChain(argument, call);
}

std::optional<std::string> FindCalled(const ModuleCall& call) {
  std::set<std::optional<std::string>> paths;
  for (const NameChain& chain : ChainsIn(BareCode(call.lines[call.line]))) {
    if (!chain.is_called) continue;
    const std::optional<std::string> path = PathOfChain(chain, call);
    if ((path && chain.head != "self") || !IsPlainCall(chain, call.lines)) paths.insert(path);
  }
  if (paths.size() > 1) {
    std::erase_if(paths, [&](const auto& path) { return !path || !IsMadeAs(call, *path); });
  }
  return paths.size() == 1 ? *paths.begin() : std::nullopt;
}

}  // namespace

std::optional<std::string> NameCallee(const ModuleCall& call) {
  std::optional<std::string> path = call.is_handed_on ? FindHandedOn(call) : std::nullopt;
  if (!path) path = FindCalled(call);
  if (path && !path->empty()) path->erase(0, 1);
  return path;
}

}  // namespace vramshim
