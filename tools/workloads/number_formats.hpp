#pragma once

#include <cstdint>

// bf16 and FP8 (e4m3fn) on the CPU, from their definitions.
namespace warpkiln::tools {

using Bf16 = std::uint16_t;
using Fp8 = std::uint8_t;

/// Rounds to nearest, ties to even.
Bf16 to_bf16(float value);
float from_bf16(Bf16 bits);

/// Rounds to nearest, ties to even, and clips at 448.
Fp8 to_fp8(float value);
float from_fp8(Fp8 code);

}  // namespace warpkiln::tools
