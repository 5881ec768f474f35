#pragma once

#include "device/cluster.cuh"

// Hopper's matrix instruction (sm_90a). All four warps of a warpgroup call these together.
namespace warpkiln::device {

enum : u32 { warpgroup_warps = 4, matrix_address_unit = 16 };

/// A thread's share of a 64 x 128 product. With l as its lane, value 4 j + 2 h + i is in row
/// 8 h + l / 4 of its warp's 16, and in column 8 j + 2 (l % 4) + i.
struct Fragment {
  enum : u32 { size = 64 };

  float values[size];
};

#define WARPKILN_EIGHT(access, v, i)                                                \
  access((v)[i]), access((v)[(i) + 1]), access((v)[(i) + 2]), access((v)[(i) + 3]), \
      access((v)[(i) + 4]), access((v)[(i) + 5]), access((v)[(i) + 6]), access((v)[(i) + 7])
#define WARPKILN_FRAGMENT(access, v)                                                               \
  WARPKILN_EIGHT(access, v, 0), WARPKILN_EIGHT(access, v, 8), WARPKILN_EIGHT(access, v, 16),       \
      WARPKILN_EIGHT(access, v, 24), WARPKILN_EIGHT(access, v, 32), WARPKILN_EIGHT(access, v, 40), \
      WARPKILN_EIGHT(access, v, 48), WARPKILN_EIGHT(access, v, 56)
// A descriptor's low word is its address / 16. The high one says: 128-byte swizzle, and 1024 bytes
// from eight rows to the next.
#define WARPKILN_WGMMA(offset, accumulates)                                                    \
  "add.u32 low, %64, " offset                                                                  \
  "; mov.b64 a, {low, 0x40000040};"                                                            \
  "add.u32 low, %65, " offset                                                                  \
  "; mov.b64 b, {low, 0x40000040};"                                                            \
  "wgmma.mma_async.sync.aligned.m64n128k32.f32.e4m3.e4m3 {"                                    \
  "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24," \
  "%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,"   \
  "%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63}, a, b, " accumulates   \
  ", 1, 1;\n"

/// Shared memory as wgmma names it, in units of 16 bytes.
WARPKILN_DEVICE u32 matrix_address(const void* rows) {
  return (shared_address(rows) & 0x3ffff) / matrix_address_unit;
}

/// Starts product = a b^T, for 64 rows at `a` and 128 at `b`. A row is 128 FP8 values, and the rows
/// start on 1024 bytes and have TMA's 128-byte swizzle. Read it only after finish_product().
WARPKILN_DEVICE void start_product(Fragment& product, u32 a, u32 b) {
  asm volatile("{ .reg .u64 a, b; .reg .u32 low; wgmma.fence.sync.aligned;\n"  //
               WARPKILN_WGMMA("0", "0") WARPKILN_WGMMA("2", "1") WARPKILN_WGMMA("4", "1")
                   WARPKILN_WGMMA("6", "1") "wgmma.commit_group.sync.aligned; }"
               : WARPKILN_FRAGMENT("=f", product.values)
               : "r"(a), "r"(b)
               : "memory");
}

WARPKILN_DEVICE void finish_product(Fragment& product) {
  asm volatile("wgmma.wait_group.sync.aligned 0;"
               : WARPKILN_FRAGMENT("+f", product.values)::"memory");
}

#undef WARPKILN_WGMMA
#undef WARPKILN_FRAGMENT
#undef WARPKILN_EIGHT

/// Moves registers between the warpgroups of a CTA.
template <u32 Registers>
WARPKILN_DEVICE void shrink_registers_to() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}

template <u32 Registers>
WARPKILN_DEVICE void grow_registers_to() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

}  // namespace warpkiln::device
