#include "runtime/tuning/search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <numeric>

#include "generator/cross_product.hpp"
#include "generator/digest.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/tuning/quantile.hpp"
#include "runtime/tuning/ranking.hpp"
#include "runtime/tuning/watchdog.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {
namespace {

using Clock = std::chrono::steady_clock;
using Choices = std::vector<Parameters>;

/// The most work that an interruption loses.
constexpr std::size_t batch_size = 32;

constexpr std::string_view how_to_go_on = "Tune again, without retune, to go on without it.";

std::string search_id(const SearchPlan& plan, const Choices& choices) {
  std::string text;
  for (const std::string& name : plan.asked_cases) text += name + '\n';
  for (const Parameters& choice : choices) text += to_string(choice) + '\n';
  return Digest::of(text).hex().substr(0, 16);
}

class Search {
 public:
  Search(const SearchPlan& plan, Subject& subject, const RecordsFile& records,
         const TuningOptions& options)
      : plan_(plan),
        subject_(subject),
        records_(records),
        options_(options),
        choices_(plan.kernel.choices(plan.given)),
        record_{.key = {plan.gpu, plan.kernel.name(), plan.kernel.revision(),
                        plan.kernel.shape(plan.given), plan.bucket},
                .target = plan.target,
                .search = {.id = search_id(plan, choices_), .total = choices_.size()}} {
    resume();
  }

  TuningResult run() {
    SearchProgress& progress = record_.search;
    report_progress(progress.tried);
    if (progress.tried < progress.total && has_time()) {
      records_.require_writable();
      do {
        run_batch();
        records_.put(record_);
      } while (progress.tried < progress.total && has_time());
    }
    return result();
  }

 private:
  /// The winner of another search of this bucket takes part too, so that a narrower or shorter
  /// search cannot make things worse.
  void resume() {
    const auto snapshot = records_.read();
    for (const Record& old : snapshot->records) {
      if (old.key != record_.key) continue;
      if (!old.choice.empty() && !plan_.kernel.can_choose(plan_.given, old.choice)) continue;
      record_.choice = old.choice;
      if (options_.retune || old.search.id != record_.search.id) continue;
      record_.timings = old.timings;
      record_.search.tried = std::min(old.search.tried, choices_.size());
      record_.search.faulted = old.search.faulted;
    }
  }

  bool has_time() const { return !options_.budget || Clock::now() - start_ < *options_.budget; }

  void report_progress(std::size_t done) const {
    if (options_.on_progress) options_.on_progress(done, choices_.size());
  }

  Parameters complete(const Parameters& choice) const { return merged(record_.key.shape, choice); }

  Choices complete(std::span<const Parameters> choices) const {
    Choices all;
    for (const Parameters& choice : choices) all.push_back(complete(choice));
    return all;
  }

  CandidateResult& result_of(const Parameters& choice) {
    return results_.try_emplace(to_string(choice), CandidateResult{choice}).first->second;
  }

  void require_right_default() {
    if (results_.contains(to_string(choices_.front()))) return;
    const Parameters parameters = complete(choices_.front());
    if (const auto problem = subject_.check(parameters, Effort::screening); !problem.empty()) {
      throw TuningError(fmt::format("{} cannot be tuned, because its default ({}) is wrong: {}",
                                    plan_.kernel.name(), to_string(parameters), problem));
    }
  }

  /// Records that the next run must leave a candidate out.
  void record_as_faulted(const Parameters& choice) const {
    Record record = record_;
    record.search.faulted.push_back(to_string(choice));
    records_.put(record);
  }

  std::string label_of(const Parameters& choice) const {
    return plan_.kernel.name() + ' ' + to_string(complete(choice));
  }

  /// A kernel that hangs cannot be stopped, but it can be named, and kept from the next run. If it
  /// ends after all, the batch's record undoes that.
  std::string check_watched(const Parameters& choice) {
    const Watchdog watchdog(plan_.patience, [&] {
      record_as_faulted(choice);
      records_.warn(fmt::format("{} has run for {} s. If it hangs, end this process. {}",
                                label_of(choice), plan_.patience.count(), how_to_go_on));
    });
    return subject_.check(complete(choice), Effort::screening);
  }

  /// Notes why it does not, if so.
  bool passes(const Parameters& choice, Effort effort) {
    const std::vector<std::string>& faulted = record_.search.faulted;
    std::string& problem = result_of(choice).problem;
    if (std::count(faulted.begin(), faulted.end(), to_string(choice)) > 0) {
      problem = "made the GPU fault or hang in an earlier run";
      return false;
    }
    try {
      problem = effort == Effort::screening ? check_watched(choice)
                                            : subject_.check(complete(choice), effort);
      if (!problem.empty()) problem = "wrong: " + problem;
    } catch (const CompileError& error) {
      problem = error.what();
    } catch (const InvalidArgument& error) {
      problem = error.what();
    } catch (const DriverError& error) {
      problem = error.what();
      if (subject_.has_lost_gpu()) {
        record_as_faulted(choice);
        throw DriverError(
            fmt::format("{} made the GPU fault, and this process cannot use it any more. {} {}",
                        label_of(choice), how_to_go_on, problem));
      }
    }
    return problem.empty();
  }

  std::vector<Timings> time(const Choices& choices, Effort effort) {
    const std::size_t asked = plan_.asked_cases.size();
    const std::size_t cases = asked + (choices.size() > 1 ? plan_.guard_cases : 0);
    const Choices candidates = complete(choices);
    std::vector<Timings> timings(choices.size(), {{}, asked});
    for (std::size_t index = 0; index < cases; ++index) {
      std::vector<Samples> samples = subject_.time(index, candidates, effort);
      for (std::size_t i = 0; i < choices.size(); ++i) timings[i].cases.push_back(samples[i]);
    }
    return timings;
  }

  void run_batch() {
    std::size_t done = record_.search.tried;
    const auto batch =
        std::span(choices_).subspan(done, std::min(batch_size, choices_.size() - done));
    subject_.compile(complete(batch));
    require_right_default();
    Choices entries{choices_.front()};
    for (const Parameters& choice : batch) {
      if (choice != choices_.front() && passes(choice, Effort::screening))
        entries.push_back(choice);
      report_progress(++done);
      if (done > 1 && !has_time()) break;
    }
    const std::vector<Timings> screened = time(entries, Effort::screening);
    for (std::size_t i = 0; i < entries.size(); ++i) {
      result_of(entries[i]).microseconds = screened[i].score();
    }
    Choices finalists{choices_.front()};
    const Parameters& holder = record_.choice;
    if (!holder.empty() && passes(holder, Effort::screening)) finalists.push_back(holder);
    for (const std::size_t i : pick_finalists(screened)) {
      if (entries[i] != holder) finalists.push_back(entries[i]);
    }
    run_final(std::move(finalists));
    record_.search.tried = done;
  }

  void run_final(Choices finalists) {
    if (finalists.size() == 1 && record_.choice.empty() && !record_.timings.empty()) return;
    std::vector<Timings> timings = time(finalists, Effort::precise);
    for (std::size_t i = 0; i < finalists.size(); ++i) {
      double& screened = result_of(finalists[i]).microseconds;
      if (screened == 0) screened = timings[i].score();
    }
    std::size_t winner = pick_winner(timings);
    while (winner != 0 && finalists[winner] != record_.choice &&
           !passes(finalists[winner], Effort::precise)) {
      finalists.erase(finalists.begin() + static_cast<std::ptrdiff_t>(winner));
      timings.erase(timings.begin() + static_cast<std::ptrdiff_t>(winner));
      winner = pick_winner(timings);
    }
    record_.choice = winner == 0 ? Parameters() : finalists[winner];
    record_.timings.clear();
    for (std::size_t i = 0; i < plan_.asked_cases.size(); ++i) {
      record_.timings.push_back(
          {plan_.asked_cases[i], median(timings[0].cases[i]), median(timings[winner].cases[i])});
    }
  }

  TuningResult result() const {
    TuningResult result{.default_choice = choices_.front(),
                        .best = record_.choice.empty() ? choices_.front() : record_.choice,
                        .timings = record_.timings,
                        .tried = record_.search.tried,
                        .total = choices_.size()};
    for (const auto& [name, candidate] : results_) result.candidates.push_back(candidate);
    std::ranges::stable_sort(result.candidates,
                             [](const CandidateResult& left, const CandidateResult& right) {
                               return std::pair(!left.problem.empty(), left.microseconds) <
                                      std::pair(!right.problem.empty(), right.microseconds);
                             });
    return result;
  }

  const SearchPlan& plan_;
  Subject& subject_;
  const RecordsFile& records_;
  const TuningOptions& options_;
  Clock::time_point start_ = Clock::now();
  Choices choices_;
  Record record_;
  std::map<std::string, CandidateResult> results_;
};

}  // namespace

bool Subject::has_lost_gpu() {
  return WARPKILN_DRIVER(cuCtxSynchronize).unchecked() != CUDA_SUCCESS;
}

TuningResult search(const SearchPlan& plan, Subject& subject, const RecordsFile& records,
                    const TuningOptions& options) {
  return Search(plan, subject, records, options).run();
}

}  // namespace warpkiln
