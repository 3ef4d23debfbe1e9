#include "format/text/decompress.h"

#include <arrow/util/compression.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <vector>

#include "base/arrow_status.h"
#include "base/error.h"
#include "format/compression.h"
#include "format/unsupported.h"

namespace lakekey::format {
namespace {

constexpr std::int64_t kPieceBytes = 1 << 20;

// A file's bytes in pieces, decompressed if there is a codec. Arrow's own stream fails where one of
// several bzip2 streams ends without giving a byte.
class PieceReader {
 public:
  PieceReader(const storage::InputFile& file, const std::string& name, arrow::util::Codec* codec)
      : file_(file),
        name_(name),
        decompressor_(codec != nullptr ? Ok(codec->MakeDecompressor()) : nullptr) {}

  // Empty at the end of the file. It lasts until the next call.
  std::string_view Next() {
    if (!decompressor_) return ReadInput();
    output_.resize(kPieceBytes);
    std::int64_t filled = 0;
    while (filled < kPieceBytes) {
      if (unread_.empty()) unread_ = ReadInput();
      if (decompressor_->IsFinished()) {
        if (unread_.empty()) break;
        Ok(decompressor_->Reset(), name_);
      }
      const auto step =
          Ok(decompressor_->Decompress(
                 std::ssize(unread_), reinterpret_cast<const std::uint8_t*>(unread_.data()),
                 kPieceBytes - filled, reinterpret_cast<std::uint8_t*>(output_.data()) + filled),
             name_);
      if (step.bytes_read == 0 && step.bytes_written == 0 && !decompressor_->IsFinished()) {
        throw Error(ErrorKind::kBadInput, Str("cannot read {}: it is cut short", name_),
                    "replace it with a complete copy");
      }
      unread_.remove_prefix(step.bytes_read);
      filled += step.bytes_written;
    }
    return std::string_view(output_).substr(0, filled);
  }

 private:
  std::string_view ReadInput() {
    input_.resize(std::min(kPieceBytes, file_.size() - position_));
    if (!input_.empty()) file_.ReadAt(position_, input_.size(), input_.data());
    position_ += std::ssize(input_);
    return input_;
  }

  const storage::InputFile& file_;
  const std::string& name_;
  std::shared_ptr<arrow::util::Decompressor> decompressor_;
  std::int64_t position_ = 0;
  std::string input_;
  std::string_view unread_;
  std::string output_;
};

// One file's pieces of the spool, where they lie among those of files decompressed at the same
// time.
class SpooledFile final : public storage::InputFile {
 public:
  explicit SpooledFile(storage::SpillFile& spool) : spool_(spool) {}

  void Append(std::string_view bytes) {
    if (bytes.empty()) return;
    size_ += std::ssize(bytes);
    pieces_.push_back({.end = size_, .spool_end = spool_.Append(bytes) + std::ssize(bytes)});
  }

  std::int64_t size() const override { return size_; }

  void ReadAt(std::int64_t offset, std::size_t bytes, char* out) const override {
    for (auto piece = std::ranges::upper_bound(pieces_, offset, {}, &Piece::end); bytes > 0;
         ++piece) {
      const std::int64_t left = piece->end - offset;
      const std::size_t count = std::min<std::size_t>(bytes, left);
      spool_.ReadAt(piece->spool_end - left, count, out);
      offset = piece->end;
      out += count;
      bytes -= count;
    }
  }

 private:
  struct Piece {
    std::int64_t end = 0;
    std::int64_t spool_end = 0;
  };

  storage::SpillFile& spool_;
  std::vector<Piece> pieces_;
  std::int64_t size_ = 0;
};

class Transcoder {
 public:
  Transcoder(const std::string& encoding, const std::string& file)
      : encoding_(encoding), file_(file), iconv_(iconv_open("UTF-8", encoding.c_str())) {
    if (reinterpret_cast<std::intptr_t>(iconv_) == -1) {
      throw Error(ErrorKind::kUsage, Str("the encoding \"{}\" is unknown", encoding),
                  "use a name that `iconv -l` lists, such as windows-1252, utf-16 or shift_jis");
    }
  }
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;
  ~Transcoder() { iconv_close(iconv_); }

  // No bytes mean that the file has ended.
  void Add(std::string_view bytes, SpooledFile& out) {
    pending_ += bytes;
    char* in = pending_.data();
    std::size_t in_left = pending_.size();
    for (int error = E2BIG; error == E2BIG;) {
      std::string utf8((in_left * 2) + 64, '\0');
      char* end = utf8.data();
      std::size_t room = utf8.size();
      const bool flush = bytes.empty() && in_left == 0;
      const std::size_t result = iconv(iconv_, flush ? nullptr : &in, &in_left, &end, &room);
      error = result == static_cast<std::size_t>(-1) ? errno : 0;
      utf8.resize(utf8.size() - room);
      out.Append(utf8);
      line_ += CountLineBreaks(utf8) - (after_cr_ && utf8.starts_with('\n') ? 1 : 0);
      after_cr_ = utf8.ends_with('\r');
      // EINVAL is a character that the next bytes will complete.
      if (error == EILSEQ || (error == EINVAL && bytes.empty())) {
        throw Error(ErrorKind::kBadInput,
                    Str("{}, line {}: the text is not {}", file_, line_, encoding_),
                    Msg("name the file's real encoding with `--encoding`"));
      }
    }
    pending_.erase(0, pending_.size() - in_left);
  }

 private:
  const std::string& encoding_;
  const std::string& file_;
  iconv_t iconv_;
  std::string pending_;
  std::int64_t line_ = 1;
  bool after_cr_ = false;
};

}  // namespace

std::shared_ptr<storage::InputFile> DecompressAndTranscode(const storage::InputFile& file,
                                                           const std::string& name,
                                                           const std::string& encoding,
                                                           Spool& spool) {
  std::string head(std::min<std::int64_t>(file.size(), kSignatureBytes), '\0');
  if (!head.empty()) file.ReadAt(0, head.size(), head.data());
  const auto codec = DetectCodec(head);
  if (!codec) RefuseBinaryFormats(head, name);
  if (!codec && encoding.empty()) return nullptr;
  std::optional<Transcoder> transcoder;
  if (!encoding.empty()) transcoder.emplace(encoding, name);
  PieceReader reader(file, name, codec.get());

  auto out = std::make_shared<SpooledFile>(spool.file());
  for (bool more = true; more;) {
    spool.context().CheckCancelled();
    const std::string_view piece = reader.Next();
    if (codec && out->size() == 0) RefuseBinaryFormats(piece, name);
    transcoder ? transcoder->Add(piece, *out) : out->Append(piece);
    more = !piece.empty();
  }
  return out;
}

}  // namespace lakekey::format
