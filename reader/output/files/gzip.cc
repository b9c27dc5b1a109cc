#include "reader/output/files/gzip.h"

#include <new>

namespace vramshim {

Gzip::Gzip(std::ostream& out, int level) : out_(out), packed_(size_t{1} << 18, '\0') {
  constexpr int kWithGzipHeader = MAX_WBITS + 16;
  if (deflateInit2(&stream_, level, Z_DEFLATED, kWithGzipHeader, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

// zlib counts its input in 32 bits.
void Gzip::Write(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += packed_.size()) {
    Deflate(bytes.substr(at, packed_.size()), Z_NO_FLUSH);
  }
}

void Gzip::Deflate(std::string_view bytes, int flush) {
  stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream_.avail_in = bytes.size();
  do {
    stream_.next_out = reinterpret_cast<Bytef*>(packed_.data());
    stream_.avail_out = packed_.size();
    deflate(&stream_, flush);
    out_ << std::string_view(packed_.data(), packed_.size() - stream_.avail_out);
  } while (stream_.avail_out == 0);
}

}  // namespace vramshim
