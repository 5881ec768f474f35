#pragma once

#include "tests/support/address.hpp"
#include "warpkiln/tensor.hpp"

// Tensors for planning launches. Each takes the address regions from its own on.
namespace warpkiln::testing {

inline Tensor fake(std::uintptr_t region, DType dtype, const Dims& shape) {
  return Tensor::contiguous(address(region), dtype, shape);
}

inline Fp8Tensor fake_rows(std::uintptr_t region, const Dims& shape) {
  return {fake(region, DType::fp8, shape),
          scale_tensor(address(region + 1), shape, ScaleLayout::col_major)};
}

inline Fp8Tensor fake_weights(std::uintptr_t region, std::int64_t experts, std::int64_t n,
                              std::int64_t k) {
  return {fake(region, DType::fp8, {experts, n, k}),
          fake(region + 1, DType::fp32, {experts, n / 128, k / 128})};
}

}  // namespace warpkiln::testing
