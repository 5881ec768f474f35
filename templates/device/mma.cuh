#pragma once

#include "device/warp.cuh"

// The warp's matrix instruction, from sm_89 on. All 32 lanes call it together.
namespace warpkiln::device {

/// 16 rows of 128 FP8 values times one vector, of which lane l holds values 4 l to 4 l + 3.
///
/// rows[h][s] is the 16 bytes at 64 s + 16 (l % 4) of row 8 h + l / 4, whose sum is product[h].
WARPKILN_DEVICE void multiply_by_vector(float (&product)[2], const u32 (&rows)[2][2][4],
                                        u32 vector) {
  float sums[2][4]{};
#pragma unroll
  for (u32 word = 0; word < 4; word += 2) {
#pragma unroll
    for (u32 side = 0; side < 2; ++side) {
      const int lane = static_cast<int>(16 * side + lane_index() % 4 * 4 + word);
      float(&sum)[4] = sums[side];
      asm("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32"
          " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
          : "r"(rows[0][side][word]), "r"(rows[1][side][word]), "r"(rows[0][side][word + 1]),
            "r"(rows[1][side][word + 1]), "r"(__shfl_sync(all_lanes, vector, lane)),
            "r"(__shfl_sync(all_lanes, vector, lane + 1)));
    }
  }
  product[0] = sums[0][0] + sums[1][0];
  product[1] = sums[0][2] + sums[1][2];
}

}  // namespace warpkiln::device
