// out = rows x weights^T for one expert, in double precision. It shares no code with the kernels.

enum : unsigned { block_rows = 8, block_size = 128 };

/// e4m3fn, from its definition. Weights hold no NaN.
__device__ double value_of(unsigned code) {
  const unsigned exponent = code >> 3 & 15;
  const unsigned eighths = exponent == 0 ? code & 7 : 8 + (code & 7);
  const double magnitude = static_cast<double>(eighths << (exponent == 0 ? 0 : exponent - 1)) / 512;
  return (code & 128) == 0 ? magnitude : -magnitude;
}

/// A CTA of 128 threads takes 8 rows and 128 columns.
extern "C" __global__ void reference_gemm(const double* rows, const unsigned char* weights,
                                          const float* scales, double* out, long long m,
                                          long long n, long long k) {
  const long long first_row = static_cast<long long>(blockIdx.x) * block_rows;
  const long long column = static_cast<long long>(blockIdx.y) * block_size + threadIdx.x;
  if (column >= n) return;
  double sums[block_rows]{};
  for (long long i = 0; i < k; ++i) {
    const double scale = scales[column / block_size * (k / block_size) + i / block_size];
    const double weight = value_of(weights[column * k + i]) * scale;
    for (unsigned row = 0; row < block_rows; ++row) {
      if (first_row + row < m) sums[row] += rows[(first_row + row) * k + i] * weight;
    }
  }
  for (unsigned row = 0; row < block_rows; ++row) {
    if (first_row + row < m) out[(first_row + row) * n + column] = sums[row];
  }
}
