// A preload that keeps launchers on loopback. They listen on every interface, or look up the
// host's name, and not all of them can be told otherwise.
#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

extern "C" {

[[gnu::visibility("default")]] int gethostname(char* name, size_t size) noexcept {
  std::snprintf(name, size, "localhost");
  return 0;
}

[[gnu::visibility("default")]] int bind(int socket, const sockaddr* address,
                                        socklen_t size) noexcept {
  const auto real = reinterpret_cast<decltype(&bind)>(dlsym(RTLD_NEXT, "bind"));
  if (address->sa_family == AF_INET) {
    sockaddr_in local;
    std::memcpy(&local, address, sizeof(local));
    local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return real(socket, reinterpret_cast<const sockaddr*>(&local), sizeof(local));
  }
  if (address->sa_family != AF_INET6) return real(socket, address, size);
  sockaddr_in6 local;
  std::memcpy(&local, address, sizeof(local));
  // As ::ffff:127.0.0.1, since a listener on any address takes IPv4 too.
  constexpr in6_addr kMapped = {{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 127, 0, 0, 1}}};
  if (!IN6_IS_ADDR_LOOPBACK(&local.sin6_addr)) local.sin6_addr = kMapped;
  return real(socket, reinterpret_cast<const sockaddr*>(&local), sizeof(local));
}

}  // extern "C"
