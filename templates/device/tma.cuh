#pragma once

#include "args/tensor_map.hpp"
#include "device/barrier.cuh"
#include "device/memory.cuh"

// Asynchronous copies into shared memory, from sm_90 on. Coordinates start with the innermost.
namespace warpkiln::device {

/// True in one lane. ptxas issues a copy that is guarded by this without a loop over the lanes.
WARPKILN_DEVICE bool is_elected_lane() {
  u32 is_elected = 0;
  asm volatile(
      "{ .reg .pred elected; elect.sync _|elected, 0xffffffff; selp.u32 %0, 1, 0, elected; }"
      : "=r"(is_elected));
  return is_elected != 0;
}

WARPKILN_DEVICE void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

WARPKILN_DEVICE void start_box_load(void* destination, Barrier& barrier, const TensorMap& map,
                                    const u32 (&at)[5], CachePolicy policy) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%2, {%3, %4, %5, %6, %7}], [%1], %8;" ::"r"(shared_address(destination)),
      "r"(barrier.address()), "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]),
      "l"(hint_for(policy))
      : "memory");
}

/// To the same place, and the same barrier, in each of a cluster's `Ctas` CTAs.
template <u32 Ctas>
WARPKILN_DEVICE void start_box_multicast(void* destination, Barrier& barrier, const TensorMap& map,
                                         const u32 (&at)[3]) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%2, {%3, %4, %5}], [%1], %6;" ::"r"(shared_address(destination)),
      "r"(barrier.address()), "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]),
      "h"(static_cast<u16>((1U << Ctas) - 1))
      : "memory");
}

template <u32 Ctas>
WARPKILN_DEVICE void start_box_multicast(void* destination, Barrier& barrier, const TensorMap& map,
                                         const u32 (&at)[5], CachePolicy policy) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster.L2::cache_hint [%0], [%2, {%3, %4, %5, %6, %7}], [%1], %8, %9;" ::"r"(
          shared_address(destination)),
      "r"(barrier.address()), "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]),
      "h"(static_cast<u16>((1U << Ctas) - 1)), "l"(hint_for(policy))
      : "memory");
}

/// Only as far as L2, which is coherent, so it is safe before a PDL wait.
WARPKILN_DEVICE void prefetch_box(const TensorMap& map, const u32 (&at)[5]) {
  asm volatile("cp.async.bulk.prefetch.tensor.5d.L2.global [%0, {%1, %2, %3, %4, %5}];" ::"l"(&map),
               "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4])
               : "memory");
}

/// Orders what this thread has seen of ordinary writes and cp.async before wgmma's and TMA's reads.
WARPKILN_DEVICE void fence_shared_for_async_reads() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Four bytes, if `copies`. See Barrier::arrive_after_copies().
WARPKILN_DEVICE void start_word_copy(u32 shared_destination, const void* source, bool copies) {
  asm volatile(
      "{ .reg .pred copies; setp.ne.u32 copies, %2, 0;\n"
      "  @copies cp.async.ca.shared::cta.global [%0], [%1], 4; }" ::"r"(shared_destination),
      "l"(source), "r"(u32{copies})
      : "memory");
}

/// Likewise, and past L1.
WARPKILN_DEVICE void start_16_byte_copy(u32 shared_destination, const void* source) {
  asm volatile("cp.async.cg.shared::cta.global [%0], [%1], 16;" ::"r"(shared_destination),
               "l"(source)
               : "memory");
}

/// Stores to CTA `rank` of the cluster, and counts four bytes on the barrier there.
template <typename Word>
WARPKILN_DEVICE void send_to_cta(u32 rank, Word* destination, Barrier& barrier, Word value) {
  asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %2, [%1];" ::"r"(
                   address_in_cta(destination, rank)),
               "r"(address_in_cta(&barrier, rank)), "r"(bit_cast<u32>(value))
               : "memory");
}

}  // namespace warpkiln::device
