// The HTTP of `serve`. It listens on loopback, opens no file, and answers only a request that
// has its token: other users of a login node can reach its port, and so can any web page in its
// owner's browser. Only server.cc includes cpp-httplib.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace vramshim::page {

// GET /data/NAME?PARAMETERS
struct Question {
  std::string name;
  std::map<std::string, std::string, std::less<>> parameters;
  std::function<bool()> is_unwanted;  // Optional. True once nobody waits for the answer.
};

class Server {
 public:
  // A parcel, or nothing if there is no such name. It is called on several threads.
  using Answer = std::function<std::optional<std::string>(const Question&)>;

  Server(std::string token, std::string page, Answer answer);
  ~Server();

  // Port 0 is any that is free. Returns the port, or else nothing and sets errno.
  std::optional<int> Bind(int port);
  // After Bind. It answers on threads of its own until it is destroyed.
  void Start();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// 192 random bits in hexadecimal. Nothing if the system gives none.
std::optional<std::string> MakeToken();

}  // namespace vramshim::page
