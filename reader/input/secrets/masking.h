// Puts *** in place of the secrets in what is read, by the rules of common/secrets.h.
#pragma once

#include <string>
#include <string_view>

#include "reader/input/source.h"

namespace vramshim {

// For a name, a mark or a message.
bool HasSecret(std::string_view text);
std::string MaskText(std::string_view text);

// For a command whose words were only joined by spaces, as other tools do.
std::string MaskUnquotedCommand(std::string_view command);

// A recording's command was masked by the shim that made it, which may have known fewer rules.
std::string MaskFact(std::string_view name, std::string_view value);
Facts MaskFacts(Facts facts);

}  // namespace vramshim
