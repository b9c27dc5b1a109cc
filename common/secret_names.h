// Tells from a name, such as --hf_token_read or apiKey, whether its value is a secret.
#pragma once

#include <cstdint>
#include <string_view>

namespace vramshim::shim {

enum class Secrecy : uint8_t {
  kNone,
  kPossible,  // Such as "key", which programs use for much else.
  kCertain,
};

Secrecy SecrecyOf(std::string_view name);

// Whether its value may be "user:password".
bool NamesUser(std::string_view name);

}  // namespace vramshim::shim
