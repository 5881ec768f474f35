#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "runtime/runtime_state.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/tune_report.hpp"

namespace warpkiln::tools {
namespace {

using Seconds = std::chrono::duration<double>;

std::vector<BucketJob> plan_jobs(const Options& options) {
  const OperatorRequest request = options.operators();
  std::vector<BucketJob> jobs;
  for (const Workload* workload : request.workloads) {
    const std::vector<BucketJob> planned = plan_tuning(*workload, request.axes);
    jobs.insert(jobs.end(), planned.begin(), planned.end());
  }
  return jobs;
}

}  // namespace

bool run_tune(const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] { return Seconds(std::chrono::steady_clock::now() - start); };
  const std::vector<BucketJob> jobs = plan_jobs(options);
  const Device gpu = options.open_gpu();
  const Runtime runtime = options.runtime();
  const RecordsFile& records = runtime.state().records;
  const bool is_text = !options.json && !options.csv;
  if (is_text) fmt::print("{}; records in {}\n", gpu.name(), records.path().string());

  std::vector<TunedBucket> buckets;
  for (const BucketJob& job : jobs) {
    std::FILE* log = is_text ? stdout : stderr;
    fmt::print(log, "{}[{}/{}] {}\n", is_text ? "\n" : "", buckets.size() + 1, jobs.size(),
               title_of(job));
    std::fflush(log);
    {
      Progress progress("candidates", job.kernel.choices(job.shape).size());
      TuningOptions tuning{
          .retune = options.retune,
          .on_progress = [&](std::size_t done, std::size_t) { progress.set(done); }};
      if (options.budget_seconds) tuning.budget = Seconds(*options.budget_seconds) - elapsed();
      buckets.push_back({job, tune_bucket(runtime, job, options.jobs, tuning)});
    }
    if (is_text) print_bucket(buckets.back());
  }

  const auto unfinished =
      std::count_if(buckets.begin(), buckets.end(),
                    [](const TunedBucket& bucket) { return !bucket.is_finished(); });
  if (options.json) {
    Json results = Json::array();
    for (const TunedBucket& bucket : buckets) results.push_back(bucket_json(bucket));
    print_json({{"gpu", gpu.name()},
                {"records", records.path().string()},
                {"seconds", elapsed().count()},
                {"unfinished", unfinished},
                {"results", results}});
  }
  if (options.csv) print_csv(gpu.name(), buckets);
  if (is_text) fmt::print("\n{:.1f} s\n", elapsed().count());
  if (unfinished > 0) {
    std::fflush(stdout);
    fmt::print(stderr,
               "The budget is spent, with {} of {} buckets unfinished. Run it again{} to go on.\n",
               unfinished, buckets.size(), options.retune ? " without --retune" : "");
  }
  return true;
}

}  // namespace warpkiln::tools
