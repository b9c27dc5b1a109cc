// Writes a gzip file as its bytes come.
#pragma once

#include <zlib.h>

#include <ostream>
#include <string>
#include <string_view>

namespace vramshim {

class Gzip {
 public:
  explicit Gzip(std::ostream& out, int level = Z_DEFAULT_COMPRESSION);
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() { deflateEnd(&stream_); }

  void Write(std::string_view bytes);
  // Call after the last Write.
  void Finish() { Deflate({}, Z_FINISH); }

 private:
  void Deflate(std::string_view bytes, int flush);

  std::ostream& out_;
  z_stream stream_ = {};
  std::string packed_;
};

}  // namespace vramshim
