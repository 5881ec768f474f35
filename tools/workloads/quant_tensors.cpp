#include "tools/workloads/quant_tensors.hpp"

#include "generator/arithmetic.hpp"

namespace warpkiln::tools {
namespace {

constexpr std::int64_t cache_line_bytes = 128;

}  // namespace

Template QuantProblem::kernel_template() const {
  return is_gated ? SiluMulQuant::Handle::kernel_template() : Quantize::Handle::kernel_template();
}

QuantOperator get_operator(const Runtime& runtime, const QuantProblem& problem) {
  if (problem.is_gated) return SiluMulQuant::Handle(runtime, problem.parameters);
  return [quantize = Quantize::Handle(runtime, problem.parameters)](const SiluMulQuantArgs& args,
                                                                    Stream stream) {
    quantize({args.gateup, args.masked_m, args.q, args.scales, args.hints}, stream);
  };
}

// Each buffer has one more expert than the copies hold. A window that starts past row 0 reaches
// into it, and so would a write past the end.
QuantTensors::QuantTensors(const QuantProblem& problem, int copies, int count_sets)
    : problem_(problem),
      config_(problem.config()),
      experts_(problem.experts.value_or(1)),
      counts_pitch_(round_up(experts_ * 4, cache_line_bytes)),
      input_((copies * experts_ + 1) * problem.capacity * (input_width() + problem.row_padding) *
             2),
      q_((copies * experts_ + 1) * problem.capacity * (width() + problem.row_padding)),
      scales_(
          scale_bytes({copies * experts_ + 1, problem.capacity, width()}, config_.scale_layout)),
      counts_(count_sets * counts_pitch_) {}

Dims QuantTensors::shape(std::int64_t columns) const {
  if (problem_.experts) return {experts_, problem_.capacity, columns};
  return {problem_.capacity, columns};
}

Tensor QuantTensors::rows_of(const DeviceBuffer& buffer, DType dtype, std::int64_t columns,
                             const QuantWindow& window) const {
  const std::int64_t pitch = columns + problem_.row_padding;
  const std::int64_t first_row = window.copy * experts_ * problem_.capacity + window.first_row;
  Tensor tensor =
      Tensor::contiguous(buffer.data() + first_row * pitch * size_of(dtype), dtype, shape(pitch));
  tensor.shape = shape(columns);
  return tensor;
}

SiluMulQuantArgs QuantTensors::args(const QuantWindow& window) const {
  Tensor scales = scale_tensor(nullptr, shape(width()), config_.scale_layout);
  const std::int64_t row_bytes = scales.strides[scales.shape.size() - 2] * 4;
  scales.data = scales_.data() + window.copy * scale_bytes(shape(width()), config_.scale_layout) +
                window.first_row * row_bytes;
  std::optional<Tensor> counts;
  if (problem_.experts) {
    counts = Tensor::contiguous(counts_.data() + window.counts_index * counts_pitch_, DType::int32,
                                {experts_});
  }
  return {.gateup = rows_of(input_, DType::bf16, input_width(), window),
          .masked_m = counts,
          .q = rows_of(q_, DType::fp8, width(), window),
          .scales = scales,
          .limit = problem_.limit,
          .hints = problem_.hints};
}

void QuantTensors::write_counts(const std::vector<int>& counts, int index) const {
  counts_.write(counts.data(),
                {static_cast<std::size_t>(index * counts_pitch_), counts.size() * 4});
}

}  // namespace warpkiln::tools
