#pragma once

#include <array>
#include <type_traits>

// The driver's own handle types, so that this header needs no CUDA header.
struct CUstream_st;
struct CUkern_st;

namespace warpkiln {

/// A cudaStream_t or CUstream. Null is the legacy default stream.
using Stream = CUstream_st*;

struct Dim3 {
  Dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
      : x(width), y(height), z(depth) {}

  unsigned x;
  unsigned y;
  unsigned z;
};

struct LaunchConfig {
  Dim3 grid{};
  Dim3 block{};
  unsigned shared_bytes = 0;
  Stream stream = nullptr;
  /// Programmatic dependent launch, where the GPU has it. Only for a kernel that calls
  /// wait_for_earlier_kernels() (device/pdl.cuh).
  bool pdl = false;
};

/// Where a request found its cubin.
enum class Origin { memory, disk, compiler };

/// A loaded kernel. Copies are cheap, any thread may launch, and it works in every context of its
/// GPU. The code stays loaded until the process ends, because a captured graph may point to it.
class Kernel {
 public:
  /// Passes each argument by its bytes. Does not allocate or synchronise.
  template <typename... Args>
  void launch(const LaunchConfig& config, const Args&... args) const {
    static_assert((std::is_trivially_copyable_v<Args> && ...));
    const std::array<const void*, sizeof...(Args)> addresses{&args...};
    launch_with(config, addresses.data());
  }

  /// CTAs of this size that one SM holds at once.
  int ctas_per_sm(unsigned threads, unsigned shared_bytes = 0) const;

  int sm_count() const { return sm_count_; }
  Origin origin() const { return origin_; }
  /// The CUkernel.
  CUkern_st* native_handle() const { return handle_; }

 private:
  friend class Runtime;
  Kernel() = default;

  void launch_with(const LaunchConfig& config, const void* const* arguments) const;

  CUkern_st* handle_ = nullptr;
  int device_ = 0;
  int sm_count_ = 0;
  bool has_pdl_ = false;
  Origin origin_ = Origin::memory;
};

}  // namespace warpkiln
