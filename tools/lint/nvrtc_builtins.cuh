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

#pragma clang force_cuda_host_device begin
unsigned __ballot_sync(unsigned, int);
int __all_sync(unsigned, int);
unsigned long __cvta_generic_to_shared(const void*);
void* __cvta_shared_to_generic(unsigned long);
int __clz(int);
int __ffs(int);
int __popc(unsigned);
unsigned __reduce_add_sync(unsigned, unsigned);
unsigned __reduce_max_sync(unsigned, unsigned);
unsigned __reduce_min_sync(unsigned, unsigned);
unsigned __shfl_sync(unsigned, unsigned, int);
float __shfl_sync(unsigned, float, int, int = 32);
float __shfl_xor_sync(unsigned, float, int);
double __shfl_xor_sync(unsigned, double, int);
int __syncthreads_and(int);
void __syncwarp();
unsigned __vcmpne4(unsigned, unsigned);
unsigned long long atomicAdd(unsigned long long*, unsigned long long);
double atomicAdd(double*, double);
unsigned atomicAdd(unsigned*, unsigned);
unsigned atomicAnd(unsigned*, unsigned);
unsigned atomicOr(unsigned*, unsigned);
unsigned atomicInc(unsigned*, unsigned);
long long clock64();
double fabs(double);
float fabsf(float);
float fmaf(float, float, float);
double fmax(double, double);
float fmaxf(float, float);
bool isfinite(double);
int max(int, int);
unsigned max(unsigned, unsigned);
void* memcpy(void*, const void*, unsigned long);
int min(int, int);
unsigned min(unsigned, unsigned);
float rsqrtf(float);
#pragma clang force_cuda_host_device end
