#pragma once

#include "device/warp.cuh"

// The warp's matrix instruction. All 32 lanes call it together.
namespace warpkiln::device {

/// Four e4m3 codes as two pairs of fp16, which hold them exactly.
struct HalfPairs {
  WARPKILN_DEVICE explicit HalfPairs(u32 codes) {
    asm("{ .reg .b16 low, high; mov.b32 {low, high}, %2;\n"
        "  cvt.rn.f16x2.e4m3x2 %0, low; cvt.rn.f16x2.e4m3x2 %1, high; }"
        : "=r"(low), "=r"(high)
        : "r"(codes));
  }

  u32 low = 0;
  u32 high = 0;
};

/// 16 rows of 128 FP8 values times one vector, of which lane l holds values 4 l to 4 l + 3.
///
/// rows[h][s] is the 16 bytes at 64 s + 16 (l % 4) of row 8 h + l / 4, whose sum is product[h].
/// It goes through fp16, as mma's FP8 form does on Hopper. CUDA 12.4 compiles that form wrongly
/// when it adds to a sum.
WARPKILN_DEVICE void multiply_by_vector(float (&product)[2], const u32 (&rows)[2][2][4],
                                        u32 vector) {
  float sums[2][4]{};
#pragma unroll
  for (u32 word = 0; word < 4; ++word) {
#pragma unroll
    for (u32 side = 0; side < 2; ++side) {
      const int lane = static_cast<int>(16 * side + lane_index() % 4 * 4 + word);
      const HalfPairs upper(rows[0][side][word]);
      const HalfPairs lower(rows[1][side][word]);
      const HalfPairs factors(__shfl_sync(all_lanes, vector, lane));
      float (&sum)[4] = sums[side];
      asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
          " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
          : "r"(upper.low), "r"(lower.low), "r"(upper.high), "r"(lower.high), "r"(factors.low),
            "r"(factors.high));
    }
  }
  product[0] = sums[0][0] + sums[1][0];
  product[1] = sums[0][2] + sums[1][2];
}

/// Four 8 x 8 matrices of 16-bit values. Lane l gives the address of row l % 8 of matrix l / 8, and
/// holds two values of row l / 4 of each.
WARPKILN_DEVICE void store_matrices(void* shared_row, const u32 (&pairs)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                   shared_address(shared_row)),
               "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
               : "memory");
}

}  // namespace warpkiln::device
