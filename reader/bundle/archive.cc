#include "reader/bundle/archive.h"

#include <algorithm>
#include <ctime>
#include <ostream>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "reader/input/bundle/layout.h"
#include "reader/output/files/gzip.h"
#include "recorder/files.h"

namespace vramshim::bundle {
namespace {

constexpr size_t kBufferSize = size_t{1} << 18;
constexpr uint64_t kMaxFileSize = (uint64_t{1} << 33) - 1;  // Eleven octal digits.

// Most of a bundle is packed already, so effort would buy little.
constexpr int kGzipLevel = 3;

template <size_t kSize>
void SetOctal(char (&field)[kSize], uint64_t value) {
  absl::SNPrintF(field, kSize, "%0*o", static_cast<int>(kSize) - 1, value);
}

TarHeader HeaderFor(const std::string& top, const std::string& name, uint64_t size) {
  TarHeader header = {.type = '0', .version = {'0', '0'}};
  top.copy(header.prefix, sizeof(header.prefix));
  name.copy(header.name, sizeof(header.name));
  kTarMagic.copy(header.magic, sizeof(header.magic));
  SetOctal(header.mode, 0600);
  SetOctal(header.uid, 0);
  SetOctal(header.gid, 0);
  SetOctal(header.size, size);
  SetOctal(header.mtime, std::time(nullptr));
  SetOctal(header.checksum, header.Sum());
  return header;
}

}  // namespace

absl::Status WriteArchive(const std::string& folder, const std::vector<std::string>& files,
                          const std::string& top, std::ostream& out) {
  Gzip gzip(out, kGzipLevel);
  std::string buffer(kBufferSize, '\0');
  for (const std::string& name : files) {
    const recorder::File file(recorder::Path(folder) / name, O_RDONLY);
    const uint64_t size = file.Size();
    if (size > kMaxFileSize || name.size() > sizeof(TarHeader::name)) {
      return absl::OutOfRangeError(absl::StrCat(
          name, " does not fit a bundle, whose files hold under 8 GiB and have names of at most ",
          sizeof(TarHeader::name), " bytes. Share it by itself."));
    }
    const TarHeader header = HeaderFor(top, name, size);
    gzip.Write({reinterpret_cast<const char*>(&header), sizeof(header)});
    for (uint64_t at = 0; at < size; at += buffer.size()) {
      const size_t count = std::min<uint64_t>(size - at, buffer.size());
      if (!file.Read(buffer.data(), count, at)) {
        return absl::DataLossError(absl::StrCat(folder, "/", name, " cannot be read back."));
      }
      gzip.Write({buffer.data(), count});
    }
    gzip.Write(std::string(TarPadding(size), '\0'));
  }
  gzip.Write(std::string(2 * kTarBlock, '\0'));
  gzip.Finish();
  return absl::OkStatus();
}

}  // namespace vramshim::bundle
