// The input is a bundle's entries, between form feeds. Each is a line with its name, a line with
// the size that its header claims (empty for the true one), and its contents. Checksums are made
// right, or nothing would get past them.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "reader/input/bundle/layout.h"
#include "reader/input/bundle/unpack.h"

namespace vramshim::bundle {
namespace {

std::string Entry(std::string_view text) {
  std::vector<std::string_view> lines = absl::StrSplit(text, absl::MaxSplits('\n', 2));
  lines.resize(3);
  const std::string_view name = lines[0];
  const std::string_view contents = lines[2];
  const std::string size =
      lines[1].empty() ? absl::StrFormat("%o", contents.size()) : std::string(lines[1]);
  TarHeader header{};
  name.copy(header.name, sizeof(header.name));
  name.substr(std::min(name.size(), sizeof(header.name)))
      .copy(header.prefix, sizeof(header.prefix));
  size.copy(header.size, sizeof(header.size));
  kTarMagic.copy(header.magic, sizeof(header.magic));
  header.type = '0';
  absl::StrFormat("%06o", header.Sum()).copy(header.checksum, sizeof(header.checksum));
  return std::string(reinterpret_cast<const char*>(&header), kTarBlock) + std::string(contents) +
         std::string(TarPadding(contents.size()), '\0');
}

void Check(const std::string& archive) {
  namespace fs = std::filesystem;
  std::string outer = fs::temp_directory_path() / "vramshim-fuzz-XXXXXX";
  if (mkdtemp(outer.data()) == nullptr) std::abort();
  const std::string path = outer + "/bundle";
  const std::string inner = outer + "/unpacked";
  fs::create_directory(inner);
  std::ofstream(path, std::ios::binary) << archive;
  Recognises(archive);
  UnpackInto(path, inner).IgnoreError();
  // Nothing may appear beside the folder.
  if (std::distance(fs::directory_iterator(outer), fs::directory_iterator()) != 2) std::abort();
  fs::remove_all(outer);
}

}  // namespace
}  // namespace vramshim::bundle

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace bundle = vramshim::bundle;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  std::string archive;
  for (const std::string_view text : absl::StrSplit(input, '\f')) archive += bundle::Entry(text);
  archive.append(2 * bundle::kTarBlock, '\0');
  // Some are cut short, and some have a header that does not match its checksum.
  if (size % 8 == 1) archive.resize(archive.size() * data[0] / 256);
  if (size % 8 == 2) archive[data[0]] ^= 1;
  bundle::Check(archive);
  return 0;
}
