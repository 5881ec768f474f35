#include "tools/workloads/quant_trial.hpp"

#include <algorithm>
#include <utility>

namespace warpkiln::tools {

QuantTrial::QuantTrial(Runtime runtime, const QuantProblem& problem, const std::vector<int>& counts,
                       std::uint64_t seed)
    : runtime_(std::move(runtime)),
      problem_(problem),
      tensors_(problem),
      real_(
          masked_rows(problem.experts ? counts : std::vector{problem.capacity}, problem.capacity)),
      input_(random_rows(total_rows(real_), tensors_.input_width(), seed)) {
  upload();
  tensors_.write_counts(counts);
}

void QuantTrial::upload() const {
  RowBuffer{tensors_.input(), tensors_.args().gateup}.write(real_, input_.data());
}

void QuantTrial::set_row(std::size_t row, std::span<const Bf16> values) {
  std::ranges::copy(values, &input_.at(row * tensors_.input_width()));
  upload();
}

void QuantTrial::launch(Stream stream) const {
  get_operator(runtime_, problem_)(tensors_.args(), stream);
}

QuantOutput QuantTrial::output() const {
  const Tensor q = tensors_.args().q;
  return QuantOutput::read(runtime_, {tensors_.q(), q},
                           {tensors_.scales(), q.shape, tensors_.config().scale_layout}, real_);
}

Verdict QuantTrial::verify() const {
  return output().compare({problem_.is_gated, tensors_.config().scale_format, problem_.limit},
                          input_, total_rows(real_));
}

}  // namespace warpkiln::tools
