// check and bench: bench is check with a timing for each case that passes.

#include <fmt/format.h>

#include <algorithm>

#include "runtime/cuda/device.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"
#include "tools/gpu/limits.hpp"
#include "tools/workloads/operator_tuning.hpp"

namespace warpkiln::tools {
namespace {

struct Job {
  const Workload* workload;
  std::vector<Parameters> cases;
};

struct Timing {
  double microseconds;
  std::int64_t bytes;
  std::int64_t flops;
  double floor_microseconds;

  double terabytes_per_second() const { return static_cast<double>(bytes) / microseconds / 1e6; }
  double teraflops_per_second() const { return static_cast<double>(flops) / microseconds / 1e6; }
  double share_of_floor() const { return floor_microseconds / microseconds; }
};

struct Outcome {
  Verdict verdict;
  std::optional<Timing> timing{};
};

struct Stopwatch {
  explicit Stopwatch(const Runtime& runtime)
      : timer(runtime), limits(CardLimits::measure(runtime, timer)) {}

  Timer timer;
  CardLimits limits;
};

std::vector<Job> plan_jobs(const OperatorRequest& request, Axes Workload::* default_axes) {
  std::vector<Job> jobs;
  jobs.reserve(request.workloads.size());
  for (const Workload* workload : request.workloads) {
    jobs.push_back(
        {workload, expand(workload->schema, request.axes, workload->*default_axes).cases});
  }
  return jobs;
}

std::vector<Outcome> run_job(const Runtime& runtime, const Job& job,
                             const std::optional<Stopwatch>& stopwatch) {
  const Workload& workload = *job.workload;
  Progress progress((stopwatch ? "timing " : "checking ") + workload.name(), job.cases.size());
  std::vector<Outcome> outcomes;
  for (const Parameters& parameters : job.cases) {
    Outcome& outcome = outcomes.emplace_back(Outcome{workload.check(runtime, parameters)});
    if (stopwatch && outcome.verdict.passed) {
      const auto& [timer, limits] = *stopwatch;
      const std::int64_t bytes = workload.bytes(parameters);
      const std::int64_t flops = workload.flops(parameters);
      const TimingData data = workload.prepare_timing(runtime, parameters, timer.rotations(bytes));
      outcome.timing = {timer.microseconds(Timer::equivalent_bytes(bytes, flops), data(parameters)),
                        bytes, flops, limits.floor_microseconds(bytes, flops)};
    }
    progress.advance();
  }
  return outcomes;
}

Json outcome_json(const Job& job, const Parameters& parameters, const Outcome& outcome) {
  Json json{{"operator", job.workload->name()},
            {"parameters", json_of(parameters)},
            {"passed", outcome.verdict.passed},
            {"detail", outcome.verdict.detail}};
  if (const auto& timing = outcome.timing) {
    json.update({{"microseconds", timing->microseconds},
                 {"bytes", timing->bytes},
                 {"terabytes_per_second", timing->terabytes_per_second()},
                 {"flops", timing->flops},
                 {"teraflops_per_second", timing->teraflops_per_second()},
                 {"floor_microseconds", timing->floor_microseconds},
                 {"share_of_floor", timing->share_of_floor()}});
  }
  return json;
}

std::vector<std::string> outcome_cells(const Outcome& outcome) {
  if (const auto& timing = outcome.timing) {
    return {fmt::format("{:8.2f}", timing->microseconds),
            fmt::format("{:.2f}", timing->terabytes_per_second()),
            timing->flops == 0 ? "" : fmt::format("{:7.0f}", timing->teraflops_per_second()),
            fmt::format("{:8.2f}", timing->floor_microseconds),
            fmt::format("{:3.0f}%", timing->share_of_floor() * 100)};
  }
  return {(outcome.verdict.passed ? "ok: " : "WRONG: ") + outcome.verdict.detail};
}

/// What all cases share goes in the title, and the rest in columns.
void print_job(const Job& job, const std::vector<Outcome>& outcomes,
               const std::vector<std::string>& headings) {
  Table table(outcomes.size() + 1);
  fmt::print("{}", job.workload->name());
  for (const ParameterSpec& spec : job.workload->schema.parameters) {
    const Value& first = job.cases.front().at(spec.name);
    if (std::ranges::all_of(
            job.cases, [&](const Parameters& other) { return other.at(spec.name) == first; })) {
      fmt::print(" {}={}", spec.name, first.text());
      continue;
    }
    table[0].push_back(spec.name);
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      table[i + 1].push_back(job.cases[i].at(spec.name).text());
    }
  }
  fmt::print("\n");
  for (std::size_t i = 0; i < table.size(); ++i) {
    const std::vector<std::string> cells = i == 0 ? headings : outcome_cells(outcomes[i - 1]);
    table[i].insert(table[i].end(), cells.begin(), cells.end());
  }
  print_table(table, "  ");
}

bool measure(const Options& options, bool is_timed) {
  const OperatorRequest request = options.operators();
  auto jobs = plan_jobs(request, is_timed ? &Workload::bench_axes : &Workload::check_axes);
  const Device gpu = options.open_gpu();
  const Runtime runtime = options.runtime();
  Json report{{"gpu", gpu.name()}, {"target", gpu.target().name}};
  std::string title = gpu.name();
  std::vector<std::string> headings{"against the reference"};
  std::optional<Stopwatch> stopwatch;
  if (is_timed) {
    const CardLimits& limits = stopwatch.emplace(runtime).limits;
    const double bandwidth = limits.bytes_per_microsecond / 1e6;
    const double teraflops = limits.flops_per_microsecond / 1e6;
    report.update({{"read_terabytes_per_second", bandwidth},
                   {"fp8_teraflops_per_second", teraflops},
                   {"empty_launch_microseconds", limits.launch_microseconds}});
    title += fmt::format(": reads {:.2f} TB/s; an empty launch takes {:.2f} us", bandwidth,
                         limits.launch_microseconds);
    if (teraflops > 0) title += fmt::format("; multiplies at {:.0f} TFLOP/s", teraflops);
    headings = {"      us", "TB/s", "TFLOP/s", "floor us", "of floor"};
  }
  if (!options.json) fmt::print("{}\n", title);

  Json results = Json::array();
  std::size_t failed = 0;
  for (Job& job : jobs) {
    for (Parameters& parameters : job.cases) {
      parameters = with_recorded_choice(runtime, *job.workload, request.axes, parameters);
    }
    const std::vector<Outcome> outcomes = run_job(runtime, job, stopwatch);
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      results.push_back(outcome_json(job, job.cases[i], outcomes[i]));
      if (!outcomes[i].verdict.passed) ++failed;
    }
    if (!options.json) print_job(job, outcomes, headings);
  }
  report.update({{"passed", results.size() - failed}, {"failed", failed}, {"results", results}});
  if (options.json) {
    print_json(report);
  } else if (!is_timed || failed > 0) {
    fmt::print("{} right, {} wrong\n", results.size() - failed, failed);
  }
  return failed == 0;
}

}  // namespace

bool run_check(const Options& options) { return measure(options, false); }

bool run_bench(const Options& options) { return measure(options, true); }

}  // namespace warpkiln::tools
