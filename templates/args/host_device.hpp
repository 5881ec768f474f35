#pragma once

// The files of this folder are read by both the host compiler and NVRTC, so they include nothing
// from outside it.
#ifdef __CUDACC__
#define WARPKILN_HOST_DEVICE __host__ __device__
#else
#define WARPKILN_HOST_DEVICE
#endif
