#include <algorithm>
#include <memory>

#include "generator/arithmetic.hpp"
#include "generator/cross_product.hpp"
#include "generator/declaration.hpp"
#include "generator/format_names.hpp"
#include "generator/kernels/exchange.hpp"
#include "tools/gpu/probes.hpp"
#include "tools/workloads/exchange_trial.hpp"
#include "tools/workloads/inputs.hpp"
#include "tools/workloads/routing.hpp"
#include "tools/workloads/workload.hpp"

namespace warpkiln::tools {
namespace {

/// This GPU has the first E of the RANKS x E experts, which skewed routing favours.
ExchangeProblem problem_of(std::string_view kernel, const Parameters& inputs) {
  const int experts = int_of(inputs, "E");
  const std::int64_t slots = std::int64_t{int_of(inputs, "ROWS")} * int_of(inputs, "TOP_K");
  return {part_of(inputs, find_kernel(kernel).schema), experts, int_of(inputs, "T"), 0,
          pick_experts(experts * int_of(inputs, "RANKS"), slots, skew_of(inputs), 0)};
}

std::int64_t bytes(const ExchangeProblem& problem, bool is_dispatch) {
  const std::int64_t rows = std::ssize(Placement(problem).row_tokens);
  const std::int64_t h = problem.width();
  return problem.tokens() * 2 * h + rows * (is_dispatch ? h + ceil_div(h, group_size) * 4 : 2 * h);
}

/// A tensor of random values that each rotation sees `step` elements further on.
class Sliding {
 public:
  Sliding(const Runtime& runtime, const Tensor& tensor, std::int64_t step, int rotations)
      : tensor_(tensor),
        step_bytes_(step * size_of(tensor.dtype)),
        buffer_(tensor.shape[0] * tensor.strides[0] * size_of(tensor.dtype) +
                rotations * step_bytes_) {
    fill_random_bf16(runtime, buffer_);
  }

  Tensor at(int rotation) const {
    Tensor moved = tensor_;
    moved.data = buffer_.data() + rotation * step_bytes_;
    return moved;
  }

 private:
  Tensor tensor_;
  std::size_t step_bytes_;
  DeviceBuffer buffer_;
};

/// The rows that rotations of the masked tensors lie apart.
std::int64_t row_step(const ExchangeProblem& problem) {
  const std::vector<int> counts = Placement(problem).counts;
  return round_up(*std::ranges::max_element(counts), 8);
}

TimingData time_dispatch(const Runtime& runtime, const ExchangeProblem& problem, int rotations) {
  const auto trial = std::make_shared<DispatchTrial>(runtime, problem, 0);
  const DispatchArgs& args = trial->args();
  const std::int64_t step = row_step(problem);
  const Sliding x(runtime, args.x, problem.tokens() * problem.width(), rotations);
  const Sliding q(runtime, args.recv_x.values, step * problem.width(), rotations);
  const Sliding scales(runtime, args.recv_x.scales, step * args.recv_x.scales.strides[1],
                       rotations);
  return [=](const Parameters& candidate) -> IndexedLaunch {
    const Dispatch::Handle dispatch(runtime, part_of(candidate, find_kernel("dispatch").schema));
    return [=](int index, Stream stream) {
      DispatchArgs call = trial->args();
      call.x = x.at(index % rotations);
      call.recv_x = {q.at(index % rotations), scales.at(index % rotations)};
      dispatch(call, stream);
    };
  };
}

TimingData time_combine(const Runtime& runtime, const ExchangeProblem& problem, int rotations) {
  const auto trial = std::make_shared<CombineTrial>(runtime, problem, 0);
  const Sliding y(runtime, trial->args().y, row_step(problem) * problem.width(), rotations);
  const Sliding out(runtime, trial->args().out, problem.tokens() * problem.width(), rotations);
  return [=](const Parameters& candidate) -> IndexedLaunch {
    const Combine::Handle combine(runtime, part_of(candidate, find_kernel("combine").schema));
    return [=](int index, Stream stream) {
      CombineArgs call = trial->args();
      call.y = y.at(index % rotations);
      call.out = out.at(index % rotations);
      combine(call, stream);
    };
  };
}

std::vector<Parameters> lookalikes(const Parameters& inputs) {
  std::vector<Parameters> all = token_lookalikes(inputs);
  for (Parameters& each : all) each.at("T") = std::max(int_of(each, "T"), int_of(each, "ROWS"));
  return all;
}

template <typename Trial>
Workload exchange_workload(const std::string& kernel, const Axes& check_axes,
                           TimingData (*time)(const Runtime&, const ExchangeProblem&, int)) {
  const auto problem = [=](const Parameters& inputs) { return problem_of(kernel, inputs); };
  const Axis sizes{"ROWS", {1, 64, 1024, 4096}};
  Schema schema = find_kernel(kernel).schema;
  schema.constraints.push_back({"ROWS must be at most T", [](const Parameters& inputs) {
                                  return int_of(inputs, "ROWS") <= int_of(inputs, "T");
                                }});
  return Workload{
      .schema = schema,
      .kernel = kernel,
      .check_axes = check_axes,
      .bench_axes = {sizes},
      .tune_axes = {sizes},
      .quick_inputs = {{"ROWS", 201}, {"ROUTING", "zipf"}, {"E", 7}, {"T", 203}},
      .kernels =
          [=](const Parameters& inputs) {
            return std::vector{BuiltinKernel{kernel, part_of(inputs, find_kernel(kernel).schema)}};
          },
      .check =
          [=](const Runtime& runtime, const Parameters& inputs) {
            const Trial trial(runtime, problem(inputs), 0);
            trial.launch();
            return trial.verify();
          },
      .bytes =
          [=](const Parameters& inputs) {
            return bytes(problem(inputs), std::is_same_v<Trial, DispatchTrial>);
          },
      .prepare_timing = [=](const Runtime& runtime, const Parameters& inputs,
                            int rotations) { return time(runtime, problem(inputs), rotations); },
      .bucket =
          [](const Parameters& inputs) {
            return TokenBucket::of(int_of(inputs, "ROWS")).parameters();
          },
      .lookalikes = lookalikes}
      .with_inputs({rows_input("tokens"),
                    routing_input(),
                    experts_input(max_exchange_experts),
                    capacity_input(),
                    {"RANKS", "GPUs that have E experts each; picks of the others are dropped",
                     Domain::integers(1, 1024), Default::fixed(1)}});
}

}  // namespace

Workload dispatch_workload() {
  return exchange_workload<DispatchTrial>(
      "dispatch",
      {all_of("SCALE_FORMAT", scale_format_names), all_of("SCALE_LAYOUT", scale_layout_names)},
      time_dispatch);
}

Workload combine_workload() { return exchange_workload<CombineTrial>("combine", {}, time_combine); }

}  // namespace warpkiln::tools
