#pragma once

#include <cuda.h>

#include <cstddef>
#include <functional>
#include <memory>

#include "warpkiln/kernel.hpp"

// Owners of GPU resources, in the thread's current context.
namespace warpkiln {

/// What unwritten memory holds: a NaN as bf16, fp8 and fp32 alike.
constexpr unsigned char poison = 0xff;

/// Rows of bytes inside a buffer.
struct Region {
  std::size_t offset;
  std::size_t row_bytes;
  std::size_t rows = 1;
  std::size_t pitch = 0;
};

/// Starts out poisoned. Every operation has finished when it returns.
class DeviceBuffer {
 public:
  explicit DeviceBuffer(std::size_t bytes);

  std::byte* data() const { return data_.get(); }
  /// A multiple of 16.
  std::size_t size() const { return size_; }

  void fill(unsigned char value) const;
  /// The host's rows are contiguous.
  void write(const void* source, const Region& region) const;
  void read(void* destination, const Region& region) const;

 private:
  std::size_t size_;
  std::shared_ptr<std::byte> data_;
};

/// Both from and to the GPU.
void start_copy(std::byte* destination, const std::byte* source, std::size_t bytes, Stream stream);

/// On the default stream.
void start_fill(std::byte* destination, unsigned char value, std::size_t bytes);

/// Waits for all work in the context.
void synchronize();

class OwnedStream {
 public:
  OwnedStream();
  Stream get() const { return stream_.get(); }

 private:
  std::shared_ptr<CUstream_st> stream_;
};

class Graph {
 public:
  /// Captures what `record` launches on `stream`.
  Graph(Stream stream, const std::function<void()>& record);
  void launch(Stream stream) const;

 private:
  std::shared_ptr<CUgraphExec_st> executable_;
};

/// The GPU's time for what `work` launches on `stream`.
double elapsed_microseconds(Stream stream, const std::function<void()>& work);

}  // namespace warpkiln
