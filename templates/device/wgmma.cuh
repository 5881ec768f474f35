#pragma once

#include "device/cluster.cuh"

// Hopper's matrix instruction (sm_90a). All four warps of a warpgroup call these together.
namespace warpkiln::device {

enum : u32 {
  warpgroup_warps = 4,
  matrix_address_unit = 16,
  step_values = 32,
  step_units = step_values / matrix_address_unit,
  row_steps = 128 / step_values,
};

/// A thread's share of a product of 64 rows. With l as its lane, value 4 j + 2 h + i is in row
/// 8 h + l / 4 of its warp's 16, and in column 8 j + 2 (l % 4) + i.
template <u32 Columns>
struct FragmentOf {
  enum : u32 { size = Columns / 2 };

  float values[size];
};

using Fragment = FragmentOf<128>;

/// A thread's share of 64 rows of 32 FP8 values. Word 2 j + h is in row 8 h + l / 4 of its warp's
/// 16, from column 16 j + 4 (l % 4) on.
struct Factors {
  u32 words[4];
};

/// Shared memory as wgmma names it, in units of 16 bytes.
WARPKILN_DEVICE u32 matrix_address(const void* rows) {
  return (shared_address(rows) & 0x3ffff) / matrix_address_unit;
}

/// Comes between other uses of registers and the steps that have them as operands.
WARPKILN_DEVICE void open_steps() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

/// Makes one group of the steps that were started since the last group.
WARPKILN_DEVICE void close_steps() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

#define WARPKILN_SUMS_4(use, i)                                              \
  use(sums.values[i]), use(sums.values[(i) + 1]), use(sums.values[(i) + 2]), \
      use(sums.values[(i) + 3])
#define WARPKILN_SUMS_16(use, i)                                                         \
  WARPKILN_SUMS_4(use, i), WARPKILN_SUMS_4(use, (i) + 4), WARPKILN_SUMS_4(use, (i) + 8), \
      WARPKILN_SUMS_4(use, (i) + 12)
#define WARPKILN_SUMS_OF_64(use) WARPKILN_SUMS_16(use, 0), WARPKILN_SUMS_16(use, 16)
#define WARPKILN_SUMS_OF_72(use) WARPKILN_SUMS_OF_64(use), WARPKILN_SUMS_4(use, 32)
#define WARPKILN_SUMS_OF_128(use) \
  WARPKILN_SUMS_OF_64(use), WARPKILN_SUMS_16(use, 32), WARPKILN_SUMS_16(use, 48)
#define WARPKILN_SUMS_OF_136(use) WARPKILN_SUMS_OF_128(use), WARPKILN_SUMS_4(use, 64)
#define WARPKILN_NAMES_OF_64                                                               \
  "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23," \
  "%24,%25,%26,%27,%28,%29,%30,%31"
#define WARPKILN_NAMES_OF_72 WARPKILN_NAMES_OF_64 ",%32,%33,%34,%35"
#define WARPKILN_NAMES_OF_128                                                         \
  WARPKILN_NAMES_OF_72                                                                \
  ",%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55," \
  "%56,%57,%58,%59,%60,%61,%62,%63"
#define WARPKILN_NAMES_OF_136 WARPKILN_NAMES_OF_128 ",%64,%65,%66,%67"
#define WARPKILN_STEP(columns, a, b, ...)                  \
  if constexpr (Adds) {                                    \
    WARPKILN_WGMMA(columns, a, b, "1", "+f", __VA_ARGS__); \
  } else {                                                 \
    WARPKILN_WGMMA(columns, a, b, "0", "=f", __VA_ARGS__); \
  }
#define WARPKILN_WGMMA(columns, a, b, adds, use, ...)                                     \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns                               \
               "k32.f32.e4m3.e4m3 {" WARPKILN_NAMES_OF_##columns "}, " a ", " b ", " adds \
                                                                 ", 1, 1;"                \
               : WARPKILN_SUMS_OF_##columns(use)                                          \
               : __VA_ARGS__                                                              \
               : "memory")

/// The high word says: 128-byte swizzle, and 1024 bytes from eight rows to the next.
WARPKILN_DEVICE u64 matrix_descriptor(u32 address) {
  u64 descriptor = 0;
  asm("mov.b64 %0, {%1, 0x40000040};" : "=l"(descriptor) : "r"(address));
  return descriptor;
}

/// Starts sums = a b^T, or += if `Adds`, over 32 values of each row. In shared memory, a row is 128
/// FP8 values, and the rows start on 1024 bytes and have TMA's 128-byte swizzle.
template <bool Adds>
WARPKILN_DEVICE void start_step(Fragment& sums, u32 a, u32 b) {
  WARPKILN_STEP(128, "%64", "%65", "l"(matrix_descriptor(a)), "l"(matrix_descriptor(b)))
}
#define WARPKILN_STEP_FROM_REGISTERS(columns, a_names, b_name)                                 \
  template <bool Adds>                                                                         \
  WARPKILN_DEVICE void start_step(FragmentOf<columns>& sums, const Factors& a, u32 b) {        \
    WARPKILN_STEP(columns, a_names, b_name, "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), \
                  "r"(a.words[3]), "l"(matrix_descriptor(b)))                                  \
  }
WARPKILN_STEP_FROM_REGISTERS(64, "{%32,%33,%34,%35}", "%36")
WARPKILN_STEP_FROM_REGISTERS(72, "{%36,%37,%38,%39}", "%40")
WARPKILN_STEP_FROM_REGISTERS(128, "{%64,%65,%66,%67}", "%68")
WARPKILN_STEP_FROM_REGISTERS(136, "{%68,%69,%70,%71}", "%72")

/// Starts product = a b^T over whole rows, as one group.
WARPKILN_DEVICE void start_product(Fragment& product, u32 a, u32 b) {
  open_steps();
  start_step<false>(product, a, b);
#pragma unroll
  for (u32 step = 1; step < row_steps; ++step)
    start_step<true>(product, a + step * step_units, b + step * step_units);
  close_steps();
}

/// The values are computed before this point and read after it, as far as volatile PTX can tell.
template <u32 Count>
WARPKILN_DEVICE void pin_registers(float (&values)[Count]) {
#pragma unroll
  for (u32 i = 0; i < Count; ++i) asm volatile("" : "+f"(values[i]));
}

/// Waits for all groups but the last `Later`. Only then may `product` be read.
template <u32 Later = 0, u32 Columns>
WARPKILN_DEVICE void finish_product(FragmentOf<Columns>& product) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Later) : "memory");
  pin_registers(product.values);
}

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
