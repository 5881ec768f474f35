// The search and its ranking, on made-up timings.

#include "runtime/tuning/search.hpp"

#include <future>
#include <map>
#include <random>

#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/tiny_kernel.hpp"
#include "warpkiln/errors.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;

namespace {

/// Candidates are VALUE = 0, 1, 2... Each takes 10 us on the asked case and the guard, unless set.
struct Bench : Subject {
  std::map<int, std::array<double, 2>> times;
  std::function<std::string(int, Effort)> verdict = [](int, Effort) { return ""; };
  double noise = 0;
  bool is_gpu_lost = false;
  std::vector<int> checked;
  std::mt19937 random{1};
  Scratch scratch;
  std::chrono::seconds patience{300};
  std::promise<std::string> warning;
  std::future<std::string> warned = warning.get_future();
  RecordsFile records{
      {.on_warning = [this](std::string_view text) { warning.set_value(std::string(text)); },
       .records = scratch.path() / "tuning.json"}};

  void compile(std::span<const Parameters>) override {}
  bool has_lost_gpu() override { return is_gpu_lost; }

  std::string check(const Parameters& candidate, Effort effort) override {
    checked.push_back(candidate.at("VALUE").as_int());
    return verdict(checked.back(), effort);
  }

  std::vector<Samples> time(std::size_t index, std::span<const Parameters> candidates,
                            Effort effort) override {
    std::vector<Samples> all;
    for (const Parameters& candidate : candidates) {
      const auto found = times.find(candidate.at("VALUE").as_int());
      for (double& sample : all.emplace_back(effort == Effort::precise ? 9 : 3)) {
        sample = (found == times.end() ? 10 : found->second.at(index)) *
                 std::uniform_real_distribution(1 - noise, 1 + noise)(random);
      }
    }
    return all;
  }

  TuningResult tune(int candidates, const TuningOptions& options = {}) {
    Axis axis{"VALUE", {}};
    for (int value = 0; value < candidates; ++value) axis.values.emplace_back(value);
    checked.clear();
    return search({tiny_kernel().with_space({{axis}}),
                   {},
                   {{"size", 1}},
                   "GPU",
                   "sm_90a",
                   {"asked"},
                   1,
                   patience},
                  *this, records, options);
  }

  int winner(int candidates, const TuningOptions& options = {}) {
    return tune(candidates, options).best.at("VALUE").as_int();
  }
};

}  // namespace

TEST_CASE_METHOD(Bench, "the fastest of hundreds wins and all are ranked") {
  times = {{5, {9, 9}}, {150, {6, 10}}, {290, {8, 8}}};
  const TuningResult result = tune(300);
  CHECK(to_string(result.best) == "VALUE=150");
  CHECK((result.timings.at(0).default_microseconds == 10 &&
         result.timings[0].best_microseconds == 6));
  REQUIRE(result.candidates.size() == 300);
  CHECK(to_string(result.candidates[1].choice) == "VALUE=290");
  CHECK(records.read()->records.at(0).choice == result.best);
}

TEST_CASE_METHOD(Bench, "the default stays unless the margin is clear") {
  SECTION("a small gain") { times = {{1, {9.8, 9.8}}}; }
  SECTION("a gain that the guard case pays for") { times = {{1, {5, 10.4}}}; }
  SECTION("noise alone") { noise = 0.03; }
  CHECK(winner(100) == 0);
  CHECK(records.read()->records.at(0).choice.empty());
}

TEST_CASE_METHOD(Bench, "the earliest wins a near tie") {
  times = {{3, {8.05, 8}}, {7, {8, 8}}, {40, {7.99, 8}}};
  CHECK(winner(50) == 3);
}

TEST_CASE_METHOD(Bench,
                 "a fast candidate that is wrong or does not compile is dropped and reported") {
  times = {{1, {1, 1}}, {2, {2, 2}}, {3, {3, 3}}, {4, {4, 4}}, {5, {5, 5}}};
  verdict = [](int value, Effort effort) -> std::string {
    if (value == 2) throw CompileError("no such name");
    if (value == 3) throw DriverError("too many threads");
    return value == 1 || (value == 4 && effort == Effort::precise) ? "NaN" : "";
  };
  const TuningResult result = tune(6);
  CHECK(to_string(result.best) == "VALUE=5");
  std::string problems;
  for (const CandidateResult& candidate : result.candidates) problems += candidate.problem + ';';
  CHECK(problems == ";;wrong: NaN;no such name;too many threads;wrong: NaN;");
}

TEST_CASE_METHOD(Bench, "a wrong default is an error and records nothing") {
  verdict = [](int, Effort) { return "NaN"; };
  CHECK_ERROR(tune(2), TuningError, "its default (VALUE=0) is wrong: NaN");
  CHECK(scratch.files().empty());
}

TEST_CASE_METHOD(
    Bench, "an interrupted search goes on from its last batch and a finished one is not repeated") {
  times = {{5, {5, 5}}, {70, {9, 9}}};
  const auto interrupt = [](std::size_t done, std::size_t) {
    if (done == 40) throw Error("interrupted");
  };
  CHECK_ERROR(tune(80, {.on_progress = interrupt}), Error, "interrupted");
  CHECK(winner(80) == 5);
  CHECK(std::count(checked.begin(), checked.end(), 31) == 0);
  CHECK(std::count(checked.begin(), checked.end(), 32) == 1);

  const TuningResult again = tune(80);
  CHECK(
      (checked.empty() && again.candidates.empty() && again.timings.at(0).best_microseconds == 5));
  times.erase(5);
  CHECK(winner(80, {.retune = true}) == 70);
}

TEST_CASE_METHOD(Bench, "a spent budget stops the search and the next run finishes it") {
  CHECK(tune(10, {.budget = std::chrono::seconds(0)}).tried == 0);
  times = {{2, {5, 5}}, {8, {4, 4}}};
  TuningOptions options{.budget = std::chrono::hours(1)};
  options.on_progress = [&](std::size_t done, std::size_t) {
    if (done == 4) options.budget = std::chrono::seconds(0);
  };
  const TuningResult partial = tune(10, options);
  CHECK((partial.tried == 4 && to_string(partial.best) == "VALUE=2"));
  CHECK(winner(10) == 8);
}

TEST_CASE_METHOD(Bench,
                 "a candidate that makes the GPU fault is named and left out of the next run") {
  times = {{1, {5, 5}}};
  is_gpu_lost = true;
  verdict = [](int value, Effort) {
    return value == 2 ? throw DriverError("illegal address") : "";
  };
  CHECK_ERROR(tune(4), DriverError, "VALUE=2 made the GPU fault");
  const TuningResult result = tune(4);
  CHECK(to_string(result.best) == "VALUE=1");
  CHECK(result.candidates.back().problem == "made the GPU fault or hang in an earlier run");
}

TEST_CASE_METHOD(Bench, "a candidate that hangs is named and left out unless it ends after all") {
  const bool ends = GENERATE(false, true);
  times = {{1, {5, 5}}, {2, {4, 4}}};
  patience = std::chrono::seconds(1);
  verdict = [&](int value, Effort effort) {
    if (value != 2 || effort == Effort::precise || !warned.valid()) return "";
    CHECK(warned.get().contains("VALUE=2 has run for 1 s"));
    return ends ? "" : throw Error("killed");
  };
  if (!ends) CHECK_ERROR(tune(4), Error, "killed");
  CHECK(winner(4) == (ends ? 2 : 1));
  CHECK(records.read()->records.at(0).search.faulted.size() == (ends ? 0 : 1));
}
