#pragma once

#include "args/quant_args.hpp"
#include "device/types.cuh"

// The loads are volatile PTX so that they never become ld.global.nc, which may move above a PDL
// wait. Give no cache hint without a reason: evict_first or no_allocate costs the quantisers 9%
// on an H100.
namespace warpkiln::device {

template <typename Element>
WARPKILN_DEVICE Element* element_at(const StridedRows& rows, u32 expert, u32 row, u32 column) {
  return static_cast<Element*>(rows.data) + expert * rows.expert_stride + row * rows.stride +
         column;
}

/// For the lines that an access brings into L2.
enum class CachePolicy { normal, evict_first, evict_last };

WARPKILN_DEVICE u64 hint_for(CachePolicy policy) {
  u64 hint = 0;
  if (policy == CachePolicy::evict_first) {
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(hint));
  } else if (policy == CachePolicy::evict_last) {
    asm("createpolicy.fractional.L2::evict_last.b64 %0;" : "=l"(hint));
  } else {
    asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(hint));
  }
  return hint;
}

enum class Coherence {
  settled,  ///< No one is writing the address.
  racing,   ///< Another kernel may be. The load goes to L2, and leaves nothing stale in L1.
};

template <Coherence Mode>
WARPKILN_DEVICE int load_global(const int* address) {
  int value = 0;
  if constexpr (Mode == Coherence::racing) {
    asm volatile("ld.relaxed.gpu.global.s32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  } else {
    asm volatile("ld.global.s32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  }
  return value;
}

WARPKILN_DEVICE void load_global_16_bytes(u32 (&words)[4], const void* address) {
  asm volatile("ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "l"(address)
               : "memory");
}

/// For data that is read once, in whole lines.
WARPKILN_DEVICE void load_global_16_bytes(u32 (&words)[4], const void* address,
                                          CachePolicy policy) {
  asm volatile(
      "ld.global.L1::no_allocate.L2::cache_hint.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
      : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
      : "l"(address), "l"(hint_for(policy))
      : "memory");
}

WARPKILN_DEVICE void store_global_16_bytes(void* address, const u32 (&words)[4],
                                           CachePolicy policy) {
  asm volatile(
      "st.global.L1::no_allocate.L2::cache_hint.v4.u32 [%0], {%1, %2, %3, %4}, %5;" ::"l"(address),
      "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]), "l"(hint_for(policy))
      : "memory");
}

WARPKILN_DEVICE void store_global_16_bytes(void* address, const u32 (&words)[4]) {
  asm volatile("st.global.L1::no_allocate.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address),
               "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
               : "memory");
}

WARPKILN_DEVICE void store_global_8_bytes(void* address, u32 low, u32 high) {
  asm volatile("st.global.L1::no_allocate.v2.u32 [%0], {%1, %2};" ::"l"(address), "r"(low),
               "r"(high)
               : "memory");
}

/// Drops 128 aligned bytes from L2 without writing them back. Their value is lost.
WARPKILN_DEVICE void discard_line(const void* address) {
  asm volatile("discard.global.L2 [%0], 128;" ::"l"(address) : "memory");
}

/// Whoever sees the sum in wait_for_count() also sees the writes that this thread has seen.
// NOLINTNEXTLINE(readability-non-const-parameter): the PTX writes to it
WARPKILN_DEVICE void add_to_count(u32* counter, u32 amount) {
  asm volatile("red.release.gpu.global.add.u32 [%0], %1;" ::"l"(counter), "r"(amount) : "memory");
}

WARPKILN_DEVICE void wait_for_count(const u32* counter, u32 count) {
  asm volatile(
      "{ .reg .pred short; .reg .u32 seen;\n"
      "again: ld.acquire.gpu.global.u32 seen, [%0]; setp.lt.u32 short, seen, %1;\n"
      "  @short nanosleep.u32 200; @short bra again; }" ::"l"(counter),
      "r"(count)
      : "memory");
}

}  // namespace warpkiln::device
