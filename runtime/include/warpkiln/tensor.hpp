#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "warpkiln/formats.hpp"

namespace warpkiln {

/// fp8 is e4m3fn.
enum class DType {
  bf16,
  fp16,
  fp32,
  fp8,
  int32,
  int64,
  fp64,
  int8,
  int16,
  uint8,
  uint16,
  uint32,
  uint64
};

std::string_view name_of(DType dtype);

constexpr std::size_t size_of(DType dtype) {
  constexpr std::array<std::size_t, 13> sizes{2, 2, 4, 1, 4, 8, 8, 1, 2, 1, 2, 4, 8};
  return sizes.at(static_cast<std::size_t>(dtype));
}

constexpr bool is_floating(DType dtype) { return dtype <= DType::fp8 || dtype == DType::fp64; }

enum class Memory { gpu, host };

/// A shape or its strides, held without allocating.
class Dims {
 public:
  static constexpr std::size_t max_rank = 4;

  Dims() = default;
  /// Throws InvalidArgument for more than max_rank values.
  explicit Dims(std::span<const std::int64_t> values);
  Dims(std::initializer_list<std::int64_t> values) : Dims(std::span(values)) {}

  std::size_t size() const { return size_; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return values_.data() + size_; }
  std::int64_t operator[](std::size_t index) const { return values_[index]; }
  std::int64_t& operator[](std::size_t index) { return values_[index]; }

  bool operator==(const Dims&) const = default;

 private:
  std::array<std::int64_t, max_rank> values_{};
  std::size_t size_ = 0;
};

/// A view of the caller's memory. Strides are in elements.
struct Tensor {
  const void* data = nullptr;
  DType dtype = DType::bf16;
  Dims shape{};
  Dims strides{};
  Memory memory = Memory::gpu;

  static Tensor contiguous(const void* data, DType dtype, const Dims& shape);
};

/// FP8 values, and the scales that they are multiplied by.
struct Fp8Tensor {
  Tensor values{};
  Tensor scales{};
};

/// The scales of FP8 values of shape [M, D] or [E, T, D], with G = D / 128, P = ceil(G / 4) and
/// T4 = T rounded up to 4:
///
///     row_major  fp32  [E, T, G]  contiguous
///     col_major  fp32  [E, T, G]  strides (T4 G, 1, T4)
///     packed     int32 [E, T, P]  strides (T4 P, 1, T4)
Tensor scale_tensor(const void* data, const Dims& values_shape, ScaleLayout layout);

/// The bytes to allocate for scale_tensor().
std::size_t scale_bytes(const Dims& values_shape, ScaleLayout layout);

}  // namespace warpkiln
