#pragma once

#include "device/warp.cuh"

// One-dimensional clusters of CTAs, from sm_90 on.
namespace warpkiln::device {

WARPKILN_DEVICE u32 cluster_rank() {
  u32 rank = 0;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

/// The same place in the shared memory of the cluster's CTA `rank`.
WARPKILN_DEVICE u32 address_in_cta(const void* pointer, u32 rank) {
  u32 address = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address)
      : "r"(shared_address(pointer)), "r"(rank));
  return address;
}

/// Every thread of the cluster arrives and then waits. That orders no memory access.
WARPKILN_DEVICE void arrive_in_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

WARPKILN_DEVICE void wait_for_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

}  // namespace warpkiln::device
