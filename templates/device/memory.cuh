#pragma once

#include "args/quant_args.hpp"
#include "device/types.cuh"

// The loads are volatile PTX so that they never become ld.global.nc, which may move above a PDL
// wait. They carry no cache hint: streaming with evict_first or no_allocate costs 9% on an H100.
namespace warpkiln::device {

template <typename Element>
WARPKILN_DEVICE Element* element_at(const StridedRows& rows, u32 expert, u32 row, u32 column) {
  return static_cast<Element*>(rows.data) + expert * rows.expert_stride + row * rows.stride +
         column;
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

}  // namespace warpkiln::device
