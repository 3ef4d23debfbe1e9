#include "storage/write_behind.h"

#include <chrono>
#include <utility>

namespace lakekey::storage {

class WriteBehind::File final : public OutputFile {
 public:
  File(WriteBehind& owner, std::unique_ptr<OutputFile> file)
      : owner_(owner), file_(std::move(file)) {}

  void Write(std::string_view bytes) override {
    file_->Write(bytes);
    size_ += std::ssize(bytes);
  }
  void Close() override { owner_.Close(std::exchange(file_, nullptr)); }
  std::int64_t size() const override { return size_; }

 private:
  WriteBehind& owner_;
  std::shared_ptr<OutputFile> file_;
  std::int64_t size_ = 0;
};

std::unique_ptr<OutputFile> WriteBehind::Wrap(std::unique_ptr<OutputFile> file) {
  return std::make_unique<File>(*this, std::move(file));
}

void WriteBehind::Close(const std::shared_ptr<OutputFile>& file) {
  constexpr std::size_t kMaxFiles = 32;
  constexpr std::int64_t kMaxBytes = 16 << 20;
  const std::int64_t bytes = file->size();
  {
    const std::scoped_lock lock(mutex_);
    Collect(false);
    if (closing_.size() < kMaxFiles && bytes_ + bytes <= kMaxBytes) {
      closing_.push_back({bytes, std::async(std::launch::async, [file] { file->Close(); })});
      bytes_ += bytes;
      return;
    }
  }
  file->Close();
}

// Takes out the files that have arrived or failed.
void WriteBehind::Collect(bool waits) {
  std::erase_if(closing_, [&](Closing& closing) {
    if (!waits && closing.done.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
      return false;
    bytes_ -= closing.bytes;
    try {
      closing.done.get();
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
    return true;
  });
  if (failure_) std::rethrow_exception(failure_);
}

void WriteBehind::Wait() {
  const std::scoped_lock lock(mutex_);
  Collect(true);
}

}  // namespace lakekey::storage
