#include "storage/object/object_writer.h"

#include <utility>

#include "base/text.h"

namespace lakekey::storage {
namespace {

// Parts double in size every thousand, since S3 takes only ten thousand.
std::size_t PartBytes(int number) { return std::size_t{8 << 20} << (number / 1000); }

}  // namespace

ObjectWriter::ObjectWriter(const Location& location, bool if_absent)
    : location_(location),
      client_(Client::Of(location)),
      placement_{location.key, NewUuid(), if_absent} {}

ObjectWriter::~ObjectWriter() {
  for (const std::future<void>& part : sending_) part.wait();
  try {
    if (upload_) client_.Retry([&](Bucket&) { upload_->Abort(); });
  } catch (...) {
    return;  // No reader sees the parts, and a rule of the bucket's can expire them.
  }
}

void ObjectWriter::Write(std::string_view bytes) {
  size_ += std::ssize(bytes);
  while (!bytes.empty()) {
    if (unsent_.size() == PartBytes(parts_)) {
      SendPart();
      unsent_.reserve(PartBytes(parts_));
    }
    const std::string_view fitting = bytes.substr(0, PartBytes(parts_) - unsent_.size());
    unsent_ += fitting;
    bytes.remove_prefix(fitting.size());
  }
}

void ObjectWriter::SendPart() {
  if (!upload_)
    SendRequest("write", location_, [&](Bucket& bucket) { upload_ = bucket.Begin(placement_); });
  AwaitParts(upload_->width() - 1);
  sending_.push_back(
      InBackground([this, number = parts_++, part = std::exchange(unsent_, {})]() mutable {
        const std::string bytes = std::move(part);
        SendRequest("write", location_, [&](Bucket&) { upload_->Add(number, bytes); });
      }));
}

void ObjectWriter::AwaitParts(std::size_t most) {
  while (sending_.size() > most) {
    std::future<void> first = std::move(sending_.front());
    sending_.pop_front();
    first.get();
  }
}

void ObjectWriter::SetAside() {
  constexpr std::size_t kFewBytes = 64 << 10;
  if (unsent_.size() > (upload_ ? 0 : kFewBytes)) SendPart();
  AwaitParts(0);
}

bool ObjectWriter::HasLanded() {
  Object object;
  try {
    client_.Retry([&](Bucket& bucket) { object = bucket.Head(location_.key); });
  } catch (const RequestFailure& failure) {
    if (failure.status != RequestFailure::kMissing) throw;
  }
  return object.writer == placement_.writer;
}

bool ObjectWriter::Finish(ErrorKind doubt) {
  if (upload_) SetAside();
  try {
    client_.Retry([&](Bucket& bucket) {
      upload_ ? upload_->Finish(parts_) : bucket.Put(placement_, unsent_);
    });
  } catch (const RequestFailure& failure) {
    const Error error = ErrorFor(failure, "write", location_);
    const bool is_taken = failure.status == RequestFailure::kTaken;
    // An attempt whose reply was lost may be what took the name, or what ended the upload. That
    // holds for what looks like the first, since curl sends again when a kept connection breaks.
    const bool may_be_ours = is_taken || failure.status == RequestFailure::kMissing;
    if (!failure.may_have_landed && !may_be_ours) throw Error(error);
    try {
      if (!HasLanded()) {
        if (is_taken) return false;
        throw Error(failure.may_have_landed ? doubt : error.kind(), error.message(),
                    error.advice());
      }
    } catch (const RequestFailure&) {
      throw Error(doubt, error.message(), error.advice());
    }
  }
  upload_.reset();
  return true;
}

}  // namespace lakekey::storage
