// Who may ask the server. Other users of a login node can reach its port, and so can any web page
// in its owner's browser.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace vramshim::page {

// 192 random bits in hexadecimal. Nothing if the system gives none.
std::optional<std::string> MakeToken();
// Its time does not depend on where they differ.
bool IsSameToken(std::string_view given, std::string_view token);
// Of a Host header, with any port, since a tunnel may end on another. A site that points its own
// name at 127.0.0.1 still sends that name.
bool IsLoopbackHost(std::string_view host);

}  // namespace vramshim::page
