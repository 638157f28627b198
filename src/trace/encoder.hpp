#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <protozero/varint.hpp>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "trace/format.hpp"
#include "trace/records.hpp"

namespace kerf::trace {

// Packs records into one chunk at a time. Each chunk can be decoded without the others.
class Encoder {
 public:
  Encoder();

  template <class Record>
  void add(const Record& record) {
    const std::size_t start = open(Record::type);
    put(record);
    close(start);
  }

  void add(const Dispatch& dispatch) {
    const std::size_t slot = slot_for(dispatch.launch);
    const std::size_t start = open(Dispatch::type);
    put(slot);
    put(dispatch.launched);
    put(dispatch.timing);
    close(start);
  }

  std::size_t payload_bytes() const { return size_ - sizeof(format::ChunkHeader); }

  // Returns the finished chunk, valid until the next `add`, and starts an empty one.
  std::string_view seal(StreamId stream, std::uint64_t sequence);

 private:
  std::size_t slot_for(const Launch& launch);
  void widen_length(std::size_t start);

  void make_room(std::size_t bytes) {
    if (size_ + bytes > buffer_.size()) [[unlikely]] {
      buffer_.resize(2 * (size_ + bytes));
    }
  }

  // Leaves one byte for the length, which is enough for all but long texts.
  std::size_t open(unsigned type) {
    make_room(2);
    buffer_[size_] = static_cast<char>(type);
    size_ += 2;
    base_ = bases_[type].data();
    return size_;
  }

  void close(std::size_t start) {
    if (size_ - start < 0x80) {
      buffer_[start - 1] = static_cast<char>(size_ - start);
    } else {
      widen_length(start);
    }
  }

  template <class Value>
  void put(const Value& value) {
    if constexpr (std::is_signed_v<Value>) {
      put(protozero::encode_zigzag64(value));
    } else if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
      make_room(protozero::max_varint_length);
      size_ += static_cast<std::size_t>(
          protozero::add_varint_to_buffer(&buffer_[size_], static_cast<std::uint64_t>(value)));
    } else {
      std::apply([this](const auto&... field) { (this->put(field), ...); }, Value::fields(value));
    }
  }

  template <class Value>
  void put(const std::vector<Value>& values) {
    put(values.size());
    for (const Value& value : values) put(value);
  }

  void put(const std::string& text);

  void put(Time time) {
    const auto value = static_cast<std::uint64_t>(time.time_since_epoch().count());
    put(static_cast<std::int64_t>(value - *base_));
    *base_++ = value;
  }

  void put(Duration length) { put(static_cast<std::uint64_t>(length.count())); }

  void put(const Interval& interval) {
    put(interval.start);
    put(interval.length());
  }

  void put(const Timing& timing) {
    put(timing.loss);
    if (timing.timed()) {
      put(timing.interval);
    } else {
      ++base_;
    }
  }

  std::vector<char> buffer_;
  std::size_t size_ = sizeof(format::ChunkHeader);
  format::TimeBases bases_{};
  std::uint64_t* base_ = nullptr;
  std::vector<Launch> launches_;
  std::bitset<format::launch_slots> defined_;
};

}  // namespace kerf::trace
