#include "tools/workloads/operator_tuning.hpp"

#include <algorithm>
#include <map>

#include "generator/cross_product.hpp"
#include "generator/declaration.hpp"
#include "runtime/runtime_state.hpp"
#include "runtime/tuning/record_lookup.hpp"
#include "tools/precompile.hpp"

namespace warpkiln::tools {
namespace {

/// A kernel's parameters without the tunable ones.
Parameters shape_of(const KernelDeclaration& kernel, const Parameters& resolved) {
  Parameters shape;
  for (const ParameterSpec& spec : kernel.schema.parameters) {
    if (!has_axis(kernel.space, spec.name)) shape.emplace(spec.name, resolved.at(spec.name));
  }
  return shape;
}

/// The inputs that are swept by default, or are not at their default.
std::string case_name(const Workload& workload, const Parameters& resolved_case) {
  Parameters shown;
  for (const ParameterSpec& spec : workload.inputs()) {
    const Value& value = resolved_case.at(spec.name);
    if (has_axis(workload.tune_axes, spec.name) ||
        value != spec.default_value.choose(resolved_case)) {
      shown.emplace(spec.name, value);
    }
  }
  return to_string(shown);
}

class OperatorSubject : public Subject {
 public:
  OperatorSubject(Runtime runtime, const BucketJob& job, unsigned jobs)
      : runtime_(std::move(runtime)), job_(job), jobs_(jobs), cases_(job.cases) {
    for (const Parameters& asked : job.cases) {
      for (const Parameters& guard : job.workload->lookalikes(asked)) {
        if (std::count(cases_.begin(), cases_.end(), guard) == 0) cases_.push_back(guard);
      }
    }
  }

  std::size_t guard_cases() const { return cases_.size() - job_.cases.size(); }

  void compile(std::span<const Parameters> candidates) override {
    std::vector<KernelRequest> requests;
    for (const Parameters& candidate : candidates) requests.push_back({job_.kernel, candidate});
    precompile(runtime_, requests, Device::current().target(), jobs_);
  }

  std::string check(const Parameters& candidate, Effort effort) override {
    const Workload& workload = *job_.workload;
    const std::vector<Parameters> quick{merged(cases_.front(), workload.quick_inputs)};
    for (const Parameters& inputs : effort == Effort::precise ? job_.cases : quick) {
      const Verdict verdict = workload.check(runtime_, with_candidate(inputs, candidate));
      if (!verdict.passed) return verdict.detail;
    }
    return "";
  }

  std::vector<Samples> time(std::size_t case_index, std::span<const Parameters> candidates,
                            Effort effort) override {
    if (!timer_) timer_.emplace(runtime_);
    const Parameters& inputs = cases_[case_index];
    const std::int64_t bytes = job_.workload->bytes(inputs);
    const int calls =
        Timer::calls(Timer::equivalent_bytes(bytes, job_.workload->flops(inputs)), effort);
    const TimingData data =
        job_.workload->prepare_timing(runtime_, inputs, std::min(calls, timer_->rotations(bytes)));
    std::vector<Burst> bursts;
    for (const Parameters& candidate : candidates) {
      bursts.push_back(timer_->capture(calls, data(with_candidate(inputs, candidate))));
    }
    return timer_->race(bursts, effort);
  }

 private:
  /// The case keeps its own formats, which the later kernel of a layer does not share.
  Parameters with_candidate(Parameters inputs, const Parameters& candidate) const {
    for (const Axis& axis : job_.kernel.space().axes) inputs.erase(axis.name);
    return merged(candidate, inputs);
  }

  Runtime runtime_;
  const BucketJob& job_;
  unsigned jobs_;
  std::vector<Parameters> cases_;
  std::optional<Timer> timer_;
};

}  // namespace

std::vector<BucketJob> plan_tuning(const Workload& workload, const Axes& given) {
  const KernelDeclaration& declaration = find_kernel(workload.kernel);
  Axes space = declaration.space;
  Axes swept;
  for (const Axis& axis : given) {
    const auto tunable =
        std::ranges::find_if(space, [&](const Axis& own) { return own.name == axis.name; });
    if (tunable == space.end()) {
      swept.push_back(axis);
      continue;
    }
    for (const Value& value : axis.values) declaration.schema.check(axis.name, value);
    *tunable = axis;
  }
  const Template kernel = Template::builtin(workload.kernel).with_space({space});

  std::vector<BucketJob> jobs;
  std::map<std::string, std::size_t> index_by_key;
  for (const Parameters& resolved : expand(workload.schema, swept, workload.tune_axes).cases) {
    const Parameters bucket = workload.bucket(resolved);
    for (const auto& [name, launched] : workload.kernels(resolved)) {
      if (name != workload.kernel) continue;
      if (workload.launches && !workload.launches(resolved, launched)) continue;
      const Parameters shape = shape_of(declaration, declaration.schema.resolve(launched));
      const auto [entry, is_new] =
          index_by_key.emplace(to_string(shape) + ' ' + to_string(bucket), jobs.size());
      if (is_new) jobs.push_back({&workload, kernel, shape, bucket, {}});
      jobs[entry->second].cases.push_back(resolved);
    }
  }
  return jobs;
}

TuningResult tune_bucket(const Runtime& runtime, const BucketJob& job, unsigned jobs,
                         const TuningOptions& options) {
  const Device gpu = Device::current();
  OperatorSubject subject(runtime, job, jobs);
  SearchPlan plan{.kernel = job.kernel,
                  .given = job.shape,
                  .bucket = job.bucket,
                  .gpu = gpu.name(),
                  .target = std::string(gpu.target().name),
                  .asked_cases = {},
                  .guard_cases = subject.guard_cases()};
  for (const Parameters& asked : job.cases)
    plan.asked_cases.push_back(case_name(*job.workload, asked));
  return search(plan, subject, runtime.state().records, options);
}

Parameters with_recorded_choice(const Runtime& runtime, const Workload& workload, const Axes& given,
                                const Parameters& resolved_case) {
  const KernelDeclaration& declaration = find_kernel(workload.kernel);
  // A case without the tunable parameters leaves the records to its handle.
  const auto is_settled = [&](const Axis& axis) {
    return has_axis(given, axis.name) || !resolved_case.contains(axis.name);
  };
  if (std::ranges::any_of(declaration.space, is_settled)) return resolved_case;
  for (const Record& record : find_choices(
           runtime.state().records, Device::current().name(), Template::builtin(workload.kernel),
           shape_of(declaration, declaration.schema.resolve(
                                     workload.kernels(resolved_case).front().parameters)))) {
    if (record.key.bucket == workload.bucket(resolved_case))
      return merged(resolved_case, record.choice);
  }
  return resolved_case;
}

}  // namespace warpkiln::tools
