#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/cuda/resources.hpp"
#include "tools/workloads/number_formats.hpp"
#include "warpkiln/runtime.hpp"

// Moving the real rows of a poisoned tensor to and from the host, where they lie one after another.
namespace warpkiln::tools {

constexpr std::size_t group_size = 128;

struct RowSpan {
  std::size_t slab;
  std::size_t first_row;
  std::size_t rows;
};

/// By expert.
using RealRows = std::vector<RowSpan>;

/// The counts may lie outside [0, capacity].
RealRows masked_rows(const std::vector<int>& counts, int capacity);

/// Of a plain matrix.
inline RealRows all_rows(std::size_t rows) { return {{0, 0, rows}}; }

/// As a workspace.
inline Tensor bytes_in(const DeviceBuffer& buffer) {
  return Tensor::contiguous(buffer.data(), DType::uint8,
                            {static_cast<std::int64_t>(buffer.size())});
}

std::size_t total_rows(const RealRows& real);

/// Normal values, each group with a deviation of its own from 1/64 to 16, so that the scales differ
/// and a limit of 10 is often reached.
std::vector<Bf16> random_rows(std::size_t rows, std::size_t width, std::uint64_t seed);

template <typename Value>
struct ReadBack {
  std::vector<Value> values;
  /// Bytes that are no longer poison, outside the real rows.
  std::int64_t stray_bytes = 0;

  bool operator==(const ReadBack&) const = default;
};

/// A matrix or a stack of them, at the start of its buffer.
struct RowBuffer {
  DeviceBuffer buffer;
  Tensor tensor;

  /// With `padding` unused elements after each row, as in a slice of a wider buffer.
  static RowBuffer allocate(DType dtype, const Dims& shape, int padding = 0);

  void write(const RealRows& real, const void* values) const;

  /// Waits for the GPU.
  template <typename Value>
  ReadBack<Value> read(const Runtime& runtime, const RealRows& real) const {
    ReadBack<Value> result{std::vector<Value>(total_rows(real) * width())};
    result.stray_bytes =
        read_bytes(runtime, real, std::as_writable_bytes(std::span(result.values)));
    return result;
  }

  std::size_t width() const { return tensor.shape[tensor.shape.size() - 1]; }

 private:
  std::int64_t read_bytes(const Runtime& runtime, const RealRows& real,
                          std::span<std::byte> bytes) const;
};

/// Indexes its words by the layouts' definitions, not by the strides that kernels are given.
struct ScaleBuffer {
  DeviceBuffer buffer;
  Dims values_shape;
  ScaleLayout layout;

  static ScaleBuffer allocate(const Dims& values_shape, ScaleLayout layout);

  Tensor tensor() const { return scale_tensor(buffer.data(), values_shape, layout); }

  void write(const RealRows& real, std::span<const float> scales) const;

  /// A spare byte of a packed word is stray too, unless it is 0.
  ReadBack<float> read(const RealRows& real) const;
};

}  // namespace warpkiln::tools
