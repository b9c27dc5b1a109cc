// Keeps tokens and passwords out of a recording, which users pass around.
#pragma once

#include <string_view>

#include "shim/system/text.h"

namespace vramshim::shim {

// `arguments` end in a null byte each. Returns them as a shell command, with *** for each secret.
Text CommandWithoutSecrets(std::string_view arguments);

}  // namespace vramshim::shim
