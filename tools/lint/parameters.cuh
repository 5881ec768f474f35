#pragma once

// One value for each parameter of the project's templates, for clang-tidy.
#include "device/identifier.cuh"
#include "device/signature.cuh"

constexpr int BLOCK_SIZE_M = WARPKILN_LINT_ROWS;
constexpr int BYTES = 1;
constexpr int CTAS_PER_SM = 3;
constexpr int D = 768;
constexpr int E = 160;
constexpr warpkiln::device::Identifier EPILOGUE{"silu_mul_quant"};
constexpr warpkiln::device::Identifier GRID_MODE{"persistent"};
constexpr int H = 2048;
constexpr int HEAD_DIM = 128;
constexpr warpkiln::device::Identifier ID_TYPE{"int64"};
constexpr warpkiln::device::Identifier INPUT{"bf16"};
constexpr int K = 2048;
constexpr warpkiln::device::Identifier MODE{"fast"};
constexpr int N = 1536;
constexpr warpkiln::device::Identifier OUTPUT{"tables"};
constexpr warpkiln::device::Identifier ROW_LAYOUT{WARPKILN_LINT_LAYOUT};
constexpr warpkiln::device::Identifier SCALE_FORMAT{"ue8m0"};
constexpr warpkiln::device::Identifier SCALE_LAYOUT{"packed"};
constexpr warpkiln::device::Identifier STAGE{"up"};
constexpr int TOP_K = 6;
constexpr warpkiln::device::Identifier TYPE{"fp8"};
constexpr warpkiln::device::Identifier V_LAYOUT{"plain"};
constexpr int VECTORS = 4;
constexpr int WARPS = 12;
