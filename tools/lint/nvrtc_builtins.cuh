#pragma once

// What NVRTC declares by itself, so that clang-tidy can read device code without CUDA's headers.
#pragma clang system_header

#define __CUDACC__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __cluster_dims__(...)
#define __device__ __attribute__((device))
#define __forceinline__ inline
#define __global__ __attribute__((global))
#define __grid_constant__
#define __host__ __attribute__((host))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __shared__ __attribute__((shared))

#include <__clang_cuda_builtin_vars.h>

struct float2 {
  float x, y;
};
struct uint2 {
  unsigned x, y;
};
struct uint4 {
  unsigned x, y, z, w;
};
struct ulonglong2 {
  unsigned long long x, y;
};

#pragma clang force_cuda_host_device begin
unsigned __ballot_sync(unsigned, int);
unsigned __byte_perm(unsigned, unsigned, unsigned);
int __all_sync(unsigned, int);
unsigned long __cvta_generic_to_shared(const void*);
void* __cvta_shared_to_generic(unsigned long);
int __clz(int);
int __ffs(int);
float __fmaf_rd(float, float, float);
float __fmaf_ru(float, float, float);
unsigned __funnelshift_lc(unsigned, unsigned, unsigned);
float __log2f(float);
int __popc(unsigned);
unsigned __reduce_add_sync(unsigned, unsigned);
unsigned __reduce_max_sync(unsigned, unsigned);
unsigned __reduce_min_sync(unsigned, unsigned);
unsigned __shfl_sync(unsigned, unsigned, int, int = 32);
float __shfl_sync(unsigned, float, int, int = 32);
float __shfl_xor_sync(unsigned, float, int);
double __shfl_xor_sync(unsigned, double, int);
unsigned long long __shfl_xor_sync(unsigned, unsigned long long, int);
int __syncthreads_and(int);
void __syncwarp();
unsigned __vcmpne4(unsigned, unsigned);
unsigned long long atomicAdd(unsigned long long*, unsigned long long);
double atomicAdd(double*, double);
unsigned atomicAdd(unsigned*, unsigned);
unsigned atomicAnd(unsigned*, unsigned);
unsigned long long atomicMax(unsigned long long*, unsigned long long);
unsigned atomicOr(unsigned*, unsigned);
unsigned atomicInc(unsigned*, unsigned);
long long clock64();
float cospif(float);
double fabs(double);
float fabsf(float);
float fmaf(float, float, float);
double fmax(double, double);
float fmaxf(float, float);
bool isfinite(double);
float logf(float);
int max(int, int);
unsigned max(unsigned, unsigned);
unsigned long long max(unsigned long long, unsigned long long);
void* memcpy(void*, const void*, unsigned long);
int min(int, int);
unsigned min(unsigned, unsigned);
float rsqrtf(float);
float sinpif(float);
float sqrtf(float);
#pragma clang force_cuda_host_device end
