#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "warpkiln/errors.hpp"
#include "warpkiln/formats.hpp"
#include "warpkiln/operator.hpp"
#include "warpkiln/tensor.hpp"

namespace warpkiln {

struct QuantVariants;

/// How to launch. None of these changes the result.
struct LaunchHints {
  /// A bound on the sum of masked_m, such as T x k. Rows past it are still done.
  std::optional<std::int64_t> max_rows{};
  /// Keeps a persistent grid to this many SMs, to leave the rest to communication.
  std::optional<int> max_sms{};
  bool pdl = true;
};

/// With masked_m (int32 [E]) the tensors are [E, T, ...], and only rows [0, masked_m[e]) of expert
/// e are read and written. Without it they are [M, ...].
struct QuantizeArgs {
  using Variants = QuantVariants;
  static constexpr std::string_view kernel_name = "quantize";

  Tensor x{};  ///< bf16 [..., D].
  std::optional<Tensor> masked_m{};
  Tensor q{};       ///< fp8 [..., D].
  Tensor scales{};  ///< See scale_tensor().
  LaunchHints hints{};
};

/// As QuantizeArgs, for silu(min(gate, limit)) * clamp(up, -limit, limit).
struct SiluMulQuantArgs {
  using Variants = QuantVariants;
  static constexpr std::string_view kernel_name = "silu_mul_quant";

  Tensor gateup{};  ///< bf16 [..., 2 D]: gate, then up.
  std::optional<Tensor> masked_m{};
  Tensor q{};
  Tensor scales{};
  std::optional<float> limit{};
  LaunchHints hints{};
};

/// What is fixed at compile time.
template <typename Args>
struct QuantShape {
  using Handle = OperatorHandle<Args>;

  int d = 0;  ///< Values in a row of q: a multiple of 128.
  ScaleFormat scale_format = ScaleFormat::fp32;
  ScaleLayout scale_layout = ScaleLayout::col_major;
  GridMode grid_mode = GridMode::persistent;
  Parameters tuning{};  ///< BLOCK_SIZE_M and WARPS, in place of tuned or default values.

  Parameters parameters() const {
    return with_tuning({{"D", d},
                        {"SCALE_FORMAT", name_of(scale_format)},
                        {"SCALE_LAYOUT", name_of(scale_layout)},
                        {"GRID_MODE", name_of(grid_mode)}},
                       tuning);
  }
};

using Quantize = QuantShape<QuantizeArgs>;
using SiluMulQuant = QuantShape<SiluMulQuantArgs>;

}  // namespace warpkiln
