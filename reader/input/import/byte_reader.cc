#include "reader/input/import/byte_reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#define ZLIB_CONST
#include <zlib.h>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace vramshim {

class ByteReader::Unpacker {
 public:
  Unpacker() = default;
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;
  virtual ~Unpacker() = default;

  // Moves both spans past what it used. Returns why the data cannot be unpacked, or null.
  virtual const char* Step(std::span<const char>& in, std::span<char>& out) = 0;
  bool between_frames() const { return between_frames_; }

 protected:
  bool between_frames_ = false;
};

namespace {

constexpr size_t kPackedBufferBytes = size_t{64} << 10;
constexpr size_t kStepBytes = size_t{1} << 20;

class GzipUnpacker final : public ByteReader::Unpacker {
 public:
  GzipUnpacker() { inflateInit2(&stream_, MAX_WBITS + kGzipHeader); }
  ~GzipUnpacker() override { inflateEnd(&stream_); }

  const char* Step(std::span<const char>& in, std::span<char>& out) override {
    if (between_frames_) {
      while (!in.empty() && in.front() == 0) in = in.subspan(1);  // Padding, as from a tape.
      if (in.empty()) return nullptr;
      inflateReset(&stream_);
    }
    stream_.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream_.avail_in = in.size();
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = out.size();
    const int result = inflate(&stream_, Z_NO_FLUSH);
    in = in.last(stream_.avail_in);
    out = out.last(stream_.avail_out);
    between_frames_ = result == Z_STREAM_END;
    if (result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR) return nullptr;
    return stream_.msg != nullptr ? stream_.msg : zError(result);
  }

 private:
  static constexpr int kGzipHeader = 16;
  z_stream stream_ = {};
};

class ZstdUnpacker final : public ByteReader::Unpacker {
 public:
  ~ZstdUnpacker() override { ZSTD_freeDCtx(context_); }

  const char* Step(std::span<const char>& in, std::span<char>& out) override {
    if (between_frames_ && in.empty()) return nullptr;
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const size_t result = ZSTD_decompressStream(context_, &to, &from);
    in = in.subspan(from.pos);
    out = out.subspan(to.pos);
    between_frames_ = result == 0;
    return ZSTD_isError(result) != 0 ? ZSTD_getErrorName(result) : nullptr;
  }

 private:
  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

std::unique_ptr<ByteReader::Unpacker> UnpackerFor(std::string_view magic) {
  if (magic.starts_with("\x1f\x8b")) return std::make_unique<GzipUnpacker>();
  // pzstd begins with a frame that is to be skipped.
  if (magic == "\x28\xb5\x2f\xfd" || magic == "\x50\x2a\x4d\x18") {
    return std::make_unique<ZstdUnpacker>();
  }
  return nullptr;
}

absl::Status CannotRead(const std::string& path) {
  const int error = errno;
  return {absl::ErrnoToStatusCode(error),
          absl::StrCat(path, " cannot be read: ", std::generic_category().message(error), ".")};
}

}  // namespace

absl::StatusOr<std::unique_ptr<ByteReader>> ByteReader::Open(
    const std::string& path, std::function<void(double)> on_progress) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return CannotRead(path);
  struct stat status = {};
  fstat(file, &status);
  std::unique_ptr<ByteReader> reader(new ByteReader(path, file, status.st_size));
  reader->on_progress_ = std::move(on_progress);
  std::array<char, 4> magic = {};
  if (pread(file, magic.data(), magic.size(), 0) < 0) return CannotRead(path);
  reader->unpacker_ = UnpackerFor({magic.data(), magic.size()});
  return reader;
}

ByteReader::ByteReader(std::string path, int file, uint64_t file_bytes)
    : path_(std::move(path)), file_(file), file_bytes_(file_bytes) {}

ByteReader::~ByteReader() { close(file_); }

absl::StatusOr<size_t> ByteReader::Read(std::span<char> buffer) {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const std::span<char> step =
        buffer.subspan(filled, std::min(kStepBytes, buffer.size() - filled));
    ABSL_ASSIGN_OR_RETURN(const size_t got, unpacker_ ? Unpack(step) : ReadFile(step));
    if (got == 0) break;
    filled += got;
    given_ += got;
    if (given_ > kMaxBytes) {
      return absl::ResourceExhaustedError(absl::StrCat(
          path_, " holds more than the limit of ", kMaxBytes >> 30, " GiB. Record a shorter run."));
    }
    if (given_ > kFreeBytes + (kMaxExpansion * taken_)) {
      return absl::ResourceExhaustedError(
          absl::StrCat(path_, " unpacks to more than the limit of ", kMaxExpansion,
                       " times its size. If you trust it, unpack it first."));
    }
    if (on_progress_) on_progress_(Progress());
  }
  return filled;
}

double ByteReader::Progress() const {
  return taken_ >= file_bytes_ ? 1 : static_cast<double>(taken_) / static_cast<double>(file_bytes_);
}

absl::StatusOr<size_t> ByteReader::ReadFile(std::span<char> buffer) {
  ssize_t got = 0;
  do {
    got = read(file_, buffer.data(), buffer.size());
  } while (got < 0 && errno == EINTR);
  if (got < 0) return CannotRead(path_);
  taken_ += got;
  return got;
}

absl::StatusOr<size_t> ByteReader::Unpack(std::span<char> buffer) {
  std::span<char> room = buffer;
  while (room.size() == buffer.size()) {
    bool file_ended = false;
    if (packed_.empty()) {
      packed_buffer_.resize(kPackedBufferBytes);
      ABSL_ASSIGN_OR_RETURN(const size_t got, ReadFile(packed_buffer_));
      packed_ = std::span(packed_buffer_).first(got);
      file_ended = got == 0;
    }
    if (const char* trouble = unpacker_->Step(packed_, room)) {
      return absl::DataLossError(
          absl::StrCat(path_, " cannot be unpacked: ", trouble, ". Copy it again."));
    }
    if (file_ended && room.size() == buffer.size()) {
      cut_short_ = !unpacker_->between_frames();
      break;
    }
  }
  return buffer.size() - room.size();
}

absl::StatusOr<std::string> ReadHead(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const auto reader, ByteReader::Open(path));
  std::string head(kHeadBytes, '\0');
  ABSL_ASSIGN_OR_RETURN(const size_t got, reader->Read(head));
  if (got == 0 && reader->cut_short()) {
    return absl::DataLossError(absl::StrCat(
        path, " is a packed file that ends before any of its content. Copy it again."));
  }
  head.resize(got);
  return head;
}

}  // namespace vramshim
