#include "tools/cli/tune_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <regex>

namespace warpkiln::tools {
namespace {

std::string_view status_of(const TunedBucket& bucket) {
  if (!bucket.is_finished()) return "unfinished";
  return bucket.result.candidates.empty() ? "recorded" : "tuned";
}

double speedup_of(const CaseTiming& timing) {
  return timing.default_microseconds / timing.best_microseconds;
}

/// A spreadsheet would run a cell that starts as a formula does.
std::string csv_cell(const std::string& text) {
  const bool is_formula = text.find_first_of("=+-@\t\r") == 0;
  if (!is_formula && text.find_first_of(",\"\r\n") == std::string::npos) return text;
  return fmt::format("\"{}{}\"", is_formula ? "'" : "",
                     std::regex_replace(text, std::regex("\""), "\"\""));
}

void print_csv_row(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = csv_cell(cell);
  fmt::print("{}\n", fmt::join(cells, ","));
}

std::string csv_number(double value) { return value > 0 ? fmt::format("{:.3f}", value) : ""; }

}  // namespace

std::string title_of(const BucketJob& job) {
  return fmt::format("{} {}, bucket {}", job.workload->name(), to_string(job.shape),
                     to_string(job.bucket));
}

void print_bucket(const TunedBucket& bucket) {
  const TuningResult& result = bucket.result;
  fmt::print("  {}, {} of {} candidates", status_of(bucket), result.tried, result.total);
  if (result.timings.empty()) return fmt::print("\n");
  if (result.best == result.default_choice) {
    fmt::print(": the default stays ({})\n", to_string(result.best));
  } else {
    fmt::print(": {} replaces {}\n", to_string(result.best), to_string(result.default_choice));
  }
  Table table{{"inputs", "default us", " best us", "speed-up"}};
  for (const CaseTiming& timing : result.timings) {
    table.push_back({timing.inputs, fmt::format("{:10.2f}", timing.default_microseconds),
                     fmt::format("{:8.2f}", timing.best_microseconds),
                     fmt::format("{:7.2f}x", speedup_of(timing))});
  }
  print_table(table, "  ");
  for (const CandidateResult& candidate : result.candidates) {
    if (candidate.problem.empty()) continue;
    fmt::print("  dropped {}: {}\n", to_string(candidate.choice), candidate.problem);
  }
}

Json bucket_json(const TunedBucket& bucket) {
  const TuningResult& result = bucket.result;
  Json json{{"operator", bucket.job.workload->name()},
            {"shape", json_of(bucket.job.shape)},
            {"bucket", json_of(bucket.job.bucket)},
            {"status", status_of(bucket)}};
  json.update(json_of(result));
  return json;
}

void print_csv(std::string_view gpu, std::span<const TunedBucket> buckets) {
  print_csv_row({"gpu", "operator", "shape", "bucket", "status", "row", "inputs", "choice",
                 "default_us", "us", "speedup", "problem"});
  for (const TunedBucket& bucket : buckets) {
    const auto print_row = [&](std::initializer_list<std::string> rest) {
      std::vector<std::string> cells{std::string(gpu), bucket.job.workload->name(),
                                     to_string(bucket.job.shape), to_string(bucket.job.bucket),
                                     std::string(status_of(bucket))};
      cells.insert(cells.end(), rest);
      print_csv_row(cells);
    };
    for (const CaseTiming& timing : bucket.result.timings) {
      print_row({"best", timing.inputs, to_string(bucket.result.best),
                 csv_number(timing.default_microseconds), csv_number(timing.best_microseconds),
                 csv_number(speedup_of(timing)), ""});
    }
    for (const CandidateResult& candidate : bucket.result.candidates) {
      print_row({"candidate", "", to_string(candidate.choice), "",
                 csv_number(candidate.microseconds), "", candidate.problem});
    }
  }
}

}  // namespace warpkiln::tools
