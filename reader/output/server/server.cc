#include "reader/output/server/server.h"

#include <httplib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"

namespace vramshim::page {
namespace {

// Its time does not depend on where they differ.
bool IsSameToken(std::string_view given, std::string_view token) {
  if (given.size() != token.size()) return false;  // The length is no secret.
  volatile int difference = 0;
  for (size_t i = 0; i < token.size(); ++i) difference = difference | (given[i] ^ token[i]);
  return difference == 0;
}

// Of a Host header, with any port, since a tunnel may end on another. A site that points its own
// name at 127.0.0.1 still sends that name.
bool IsLoopbackHost(std::string_view host) {
  const size_t colon = host.rfind(':');
  if (colon != std::string_view::npos &&
      std::ranges::all_of(host.substr(colon + 1), absl::ascii_isdigit)) {
    host = host.substr(0, colon);
  }
  return absl::EqualsIgnoreCase(host, "localhost") || host == "127.0.0.1" || host == "[::1]";
}

}  // namespace

std::optional<std::string> MakeToken() {
  constexpr size_t kBytes = 24;
  std::string bytes(kBytes, '\0');
  if (getentropy(bytes.data(), bytes.size()) != 0) return std::nullopt;
  return absl::BytesToHexString(bytes);
}

struct Server::State {
  std::string token;
  std::string page;
  Answer answer;
  httplib::Server http;
  std::thread thread;
  std::atomic<bool> is_stopping = false;

  void Handle(const httplib::Request& request, httplib::Response& response);
};

void Server::State::Handle(const httplib::Request& request, httplib::Response& response) {
  constexpr std::string_view kData = "/data/";
  const auto refuse = [&](int status, const char* why) {
    response.status = status;
    response.set_content(why, "text/plain; charset=utf-8");
  };
  if (request.get_header_value_count("Host") != 1 ||
      !IsLoopbackHost(request.get_header_value("Host"))) {
    return refuse(403, "This server answers only as localhost or 127.0.0.1.\n");
  }
  if (!IsSameToken(request.get_param_value("token"), token)) {
    return refuse(403, "Open the whole link that vramshim-report serve printed, with its token.\n");
  }
  if (request.method != "GET" && request.method != "HEAD") {
    response.set_header("Allow", "GET, HEAD");
    return refuse(405, "This server only reads.\n");
  }
  if (request.path == "/") return response.set_content(page, "text/html; charset=utf-8");
  std::optional<std::string> parcel;
  if (request.path.starts_with(kData)) {
    parcel = answer({request.path.substr(kData.size()),
                     {request.params.begin(), request.params.end()},
                     [&] { return is_stopping || request.is_connection_closed(); }});
  }
  if (!parcel) return refuse(404, "Nothing but the page and its recording is served.\n");
  response.set_content(*std::move(parcel), "application/octet-stream");
}

Server::Server(std::string token, std::string page, Answer answer)
    : state_(new State{std::move(token), std::move(page), std::move(answer)}) {
  constexpr size_t kThreads = 8;
  constexpr size_t kMostThreads = 64;
  constexpr size_t kMostWaiting = 256;
  httplib::Server& http = state_->http;
  http.new_task_queue = [] {
    return new httplib::ThreadPool(kThreads, kMostThreads, kMostWaiting);
  };
  // The library's default, SO_REUSEPORT, would let two servers share a port and its requests.
  http.set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  });
  http.set_tcp_nodelay(true);
  http.set_keep_alive_timeout(2);
  http.set_payload_max_length(1024);
  http.set_default_headers({{"Cache-Control", "no-store"},
                            {"Content-Security-Policy", "frame-ancestors 'none'"},
                            {"Cross-Origin-Resource-Policy", "same-origin"},
                            {"Referrer-Policy", "no-referrer"},
                            {"X-Content-Type-Options", "nosniff"}});
  http.set_pre_routing_handler(
      [this](const httplib::Request& request, httplib::Response& response) {
        state_->Handle(request, response);
        return httplib::Server::HandlerResponse::Handled;
      });
  http.set_exception_handler([](auto&, httplib::Response& response, const std::exception_ptr&) {
    response.status = 500;
    response.set_content("The server could not answer, perhaps for lack of memory.\n",
                         "text/plain");
  });
}

Server::~Server() {
  if (!state_->thread.joinable()) return;
  state_->is_stopping = true;
  state_->http.stop();
  state_->thread.join();
}

std::optional<int> Server::Bind(int port) {
  const std::string loopback = "127.0.0.1";
  httplib::Server& http = state_->http;
  const int bound =
      port == 0 ? http.bind_to_any_port(loopback) : (http.bind_to_port(loopback, port) ? port : -1);
  if (bound > 0) return bound;
  http.stop();  // Which lets it try another.
  return std::nullopt;
}

void Server::Start() {
  state_->thread = std::thread([this] { state_->http.listen_after_bind(); });
  state_->http.wait_until_ready();
}

}  // namespace vramshim::page
