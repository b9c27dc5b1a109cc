#include "reader/input/bundle/unpack.h"

#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "reader/input/bundle/layout.h"
#include "reader/input/bundle/redaction.h"
#include "reader/input/import/byte_reader.h"
#include "reader/input/scratch_folder.h"
#include "recorder/files.h"

namespace vramshim::bundle {
namespace {

constexpr size_t kMaxEntries = 1'000'000;

template <size_t kSize>
std::string_view TextIn(const char (&field)[kSize]) {
  return {field, strnlen(field, kSize)};
}

std::optional<uint64_t> LeadingNumber(std::string_view text, int base) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  uint64_t number = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return result.ec == std::errc() ? std::optional(number) : std::nullopt;
}

std::vector<std::string> PathOf(const TarHeader& header) {
  const std::string_view prefix = TextIn(header.prefix);
  return absl::StrSplit(absl::StrCat(prefix, prefix.empty() ? "" : "/", TextIn(header.name)), '/');
}

class Unpacker {
 public:
  Unpacker(ByteReader& bytes, std::string folder) : bytes_(bytes), folder_(std::move(folder)) {}

  absl::Status Run() {
    for (size_t entry = 0; entry < kMaxEntries; ++entry) {
      TarHeader header;
      ABSL_RETURN_IF_ERROR(Read({reinterpret_cast<char*>(&header), kTarBlock}));
      if (header.name[0] == '\0') return ReadToEnd();
      const std::optional<uint64_t> size = LeadingNumber(TextIn(header.size), 8);
      if (!size || LeadingNumber(TextIn(header.checksum), 8) != header.Sum()) {
        return Damaged("an entry's header is corrupt");
      }
      ABSL_RETURN_IF_ERROR(entry == 0 ? CheckManifest(*size) : Extract(header, *size));
      ABSL_RETURN_IF_ERROR(Skip(TarPadding(*size)));
    }
    return Damaged("it has too many entries");
  }

 private:
  absl::Status Damaged(std::string_view how) const {
    return absl::DataLossError(
        absl::StrCat(bytes_.path(), " is a damaged bundle: ", how, ". Copy it again."));
  }

  absl::Status Read(std::span<char> buffer) {
    ABSL_ASSIGN_OR_RETURN(const size_t got, bytes_.Read(buffer));
    return got == buffer.size() ? absl::OkStatus() : Damaged("it is cut short");
  }

  // `take` leaves the cause of a failure in errno.
  absl::Status Pass(uint64_t size, absl::FunctionRef<bool(std::string_view, uint64_t at)> take) {
    for (uint64_t at = 0; at < size;) {
      const size_t count = std::min<uint64_t>(size - at, buffer_.size());
      ABSL_RETURN_IF_ERROR(Read({buffer_.data(), count}));
      if (!take({buffer_.data(), count}, at)) return CannotWriteScratch();
      at += count;
    }
    return absl::OkStatus();
  }

  absl::Status Skip(uint64_t size) {
    return Pass(size, [](std::string_view, uint64_t) { return true; });
  }

  // The checksum comes last.
  absl::Status ReadToEnd() {
    absl::StatusOr<size_t> got;
    do {
      got = bytes_.Read(buffer_);
    } while (got.ok() && *got != 0);
    return got.ok() && bytes_.cut_short() ? Damaged("it is cut short") : got.status();
  }

  absl::Status CheckManifest(uint64_t size) {
    std::optional<uint64_t> version;
    ABSL_RETURN_IF_ERROR(Pass(size, [&](std::string_view text, uint64_t at) {
      const std::string key = absl::StrCat("\"", kVersionKey, "\":");
      if (const size_t found = text.find(key); at == 0 && found != std::string_view::npos) {
        version = LeadingNumber(text.substr(found + key.size()), 10);
      }
      if (at == 0) is_redacted_ = SaysRedacted(text);
      return true;
    }));
    if (!version) return Damaged("its manifest gives no version");
    if (*version <= kVersion) return absl::OkStatus();
    return absl::UnimplementedError(absl::StrCat(bytes_.path(), " is a bundle of version ",
                                                 *version, ", and this reader knows ", kVersion,
                                                 ". Use a later vramshim-report."));
  }

  absl::Status Extract(const TarHeader& header, uint64_t size) {
    const std::vector<std::string> path = PathOf(header);
    const std::string& name = path.back();
    if (header.type != '0' || path.size() < 3 || path.size() > 4 || path[1] != kRecording ||
        name.empty() || name.starts_with('.')) {
      return Skip(size);
    }
    std::string folder = folder_;
    if (path.size() == 4) {
      // The names are ours, so none leads anywhere else or passes for a folder of this machine.
      const size_t number = processes_.try_emplace(path[2], processes_.size()).first->second;
      absl::StrAppend(&folder, "/process-", number);
      mkdir(folder.c_str(), S_IRWXU);
    }
    if (is_redacted_ && !recorder::File(recorder::Path(folder) / kRedacted, O_WRONLY | O_CREAT)) {
      return CannotWriteScratch();
    }
    const recorder::File file(recorder::Path(folder) / name, O_WRONLY | O_CREAT | O_TRUNC);
    if (!file) return CannotWriteScratch();
    return Pass(size, [&](std::string_view bytes, uint64_t at) {
      return file.Write(bytes.data(), bytes.size(), at);
    });
  }

  ByteReader& bytes_;
  std::string folder_;
  std::string buffer_ = std::string(size_t{1} << 18, '\0');
  std::map<std::string, size_t> processes_;
  bool is_redacted_ = false;
};

}  // namespace

bool Recognises(std::string_view head) {
  TarHeader header;
  if (head.size() < sizeof(header)) return false;
  std::memcpy(&header, head.data(), sizeof(header));
  const std::vector<std::string> path = PathOf(header);
  return TextIn(header.magic).starts_with(kTarMagic) && path.size() == 2 &&
         path[0].starts_with(kTopPrefix) && path[1] == kManifest;
}

absl::Status UnpackInto(const std::string& path, const std::string& folder) {
  const absl::StatusOr<std::unique_ptr<ByteReader>> bytes = ByteReader::Open(path);
  return bytes.ok() ? Unpacker(**bytes, folder).Run() : bytes.status();
}

absl::StatusOr<std::string> Unpack(const std::string& path) {
  static std::vector<std::unique_ptr<ScratchFolder>> unpacked;
  std::unique_ptr<ScratchFolder> scratch = ScratchFolder::Make();
  if (scratch == nullptr) return CannotWriteScratch();
  const std::string folder = scratch->path();
  ABSL_RETURN_IF_ERROR(UnpackInto(path, folder));
  unpacked.push_back(std::move(scratch));
  return folder;
}

}  // namespace vramshim::bundle
