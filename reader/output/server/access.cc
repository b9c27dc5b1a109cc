#include "reader/output/server/access.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"

namespace vramshim::page {

std::optional<std::string> MakeToken() {
  constexpr size_t kBytes = 24;
  std::string bytes(kBytes, '\0');
  if (getentropy(bytes.data(), bytes.size()) != 0) return std::nullopt;
  return absl::BytesToHexString(bytes);
}

bool IsSameToken(std::string_view given, std::string_view token) {
  if (given.size() != token.size()) return false;  // The length is no secret.
  volatile int difference = 0;
  for (size_t i = 0; i < token.size(); ++i) difference = difference | (given[i] ^ token[i]);
  return difference == 0;
}

bool IsLoopbackHost(std::string_view host) {
  const size_t colon = host.rfind(':');
  if (colon != std::string_view::npos &&
      std::ranges::all_of(host.substr(colon + 1), absl::ascii_isdigit)) {
    host = host.substr(0, colon);
  }
  return absl::EqualsIgnoreCase(host, "localhost") || host == "127.0.0.1" || host == "[::1]";
}

}  // namespace vramshim::page
