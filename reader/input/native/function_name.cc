#include "reader/input/native/function_name.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "absl/strings/str_replace.h"

namespace vramshim::native {
namespace {

std::string_view WithoutParameters(std::string_view name) {
  int depth = 0;
  for (size_t at = name.rfind(')'); at != name.npos; --at) {
    depth += (name[at] == ')') - (name[at] == '(');
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

// Only a template's name includes its result. From an operator on, brackets need not pair.
std::string_view WithoutResult(std::string_view name) {
  if (!name.ends_with('>')) return name;
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at < name.size(); ++at) {
    if (depth == 0 && name.substr(at).starts_with("operator")) break;
    if (name[at] == '<' || name[at] == '(') ++depth;
    if (name[at] == '>' || name[at] == ')') --depth;
    if (name[at] == ' ' && depth == 0 && !name.substr(at).starts_with(" const::")) start = at + 1;
  }
  return name.substr(start);
}

}  // namespace

std::string FunctionName(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) {
    // A name from debug information may be a template's, or an operator's.
    const bool is_plain = symbol.find_first_of("< ") == symbol.npos;
    return std::string(symbol.substr(0, is_plain ? symbol.find_first_of(".@", 1) : symbol.npos));
  }
  const std::string mangled(symbol.substr(0, symbol.find_first_of(".@")));
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) return mangled;
  const std::string name =
      absl::StrReplaceAll(demangled.get(), {{"(anonymous namespace)::", ""}, {"[abi:cxx11]", ""}});
  return std::string(WithoutResult(WithoutParameters(name)));
}

}  // namespace vramshim::native
