// DeepSeek-V4-Flash's masked activation, from a program that uses the CUDA runtime.

#include <cuda_runtime_api.h>

#include <cstdint>
#include <format>
#include <iostream>
#include <stdexcept>
#include <vector>
#include <warpkiln/warpkiln.hpp>

namespace wk = warpkiln;

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// GPU memory that lasts until the program ends.
void* filled(std::size_t bytes, int byte) {
  void* data = nullptr;
  check(cudaMalloc(&data, bytes));
  check(cudaMemset(data, byte, bytes));
  return data;
}

void run() {
  constexpr std::int64_t experts = 2;
  constexpr std::int64_t capacity = 8;
  constexpr int d = 2048;
  constexpr std::size_t values = experts * capacity * d;

  const wk::Runtime runtime(
      {.on_warning = [](std::string_view message) { std::cerr << message << '\n'; }});
  const wk::SiluMulQuant shape{.d = d, .scale_format = wk::ScaleFormat::ue8m0};
  std::cout << "cached as " << runtime.warm(shape, "sm_90a").key << '\n';  // Needs no GPU.
  const auto silu_mul_quant = runtime.get(shape);

  const std::vector<int> counts{4, 2};
  void* masked_m = filled(experts * sizeof(int), 0);
  check(cudaMemcpy(masked_m, counts.data(), experts * sizeof(int), cudaMemcpyHostToDevice));
  const wk::Dims q_shape{experts, capacity, d};
  void* gateup = filled(values * 4, 0x42);  // Every value is 48.5, above the limit.
  void* q = filled(values, 0);
  void* scales = filled(wk::scale_bytes(q_shape, shape.scale_layout), 0);

  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  silu_mul_quant(
      {.gateup = wk::Tensor::contiguous(gateup, wk::DType::bf16, {experts, capacity, 2L * d}),
       .masked_m = wk::Tensor::contiguous(masked_m, wk::DType::int32, {experts}),
       .q = wk::Tensor::contiguous(q, wk::DType::fp8, q_shape),
       .scales = wk::scale_tensor(scales, q_shape, shape.scale_layout),
       .limit = 10.0F},
      stream);

  unsigned char code = 0;
  float scale = 0;
  check(cudaMemcpy(&code, q, sizeof code, cudaMemcpyDeviceToHost));
  check(cudaMemcpy(&scale, scales, sizeof scale, cudaMemcpyDeviceToHost));
  std::cout << std::format("first code {:#x}, scale {}\n", code, scale);
}

}  // namespace

int main() {
  try {
    run();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
