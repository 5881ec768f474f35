// The public side of tuning.

#include "warpkiln/tuning.hpp"

#include <fmt/format.h>

#include "generator/bucket.hpp"
#include "generator/cross_product.hpp"
#include "generator/definition.hpp"
#include "runtime/cuda/device.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/runtime_state.hpp"
#include "runtime/tuning/record_lookup.hpp"
#include "runtime/tuning/template_subject.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {
namespace {

constexpr const char* size_field = "size";

void check_request(const Template& kernel, const TuningLaunch& launch) {
  const auto require = [&](bool holds, std::string_view problem) {
    if (!holds) throw InvalidArgument(fmt::format("{}: {}", kernel.name(), problem));
  };
  require(kernel.definition().declaration == nullptr, "tune a built-in kernel with warpkiln tune");
  require(!kernel.space().axes.empty(), "the template has no space to tune");
  require(launch.config != nullptr, "config must give each candidate's launch");
  require(launch.size >= 0, "size must be 0 or more");
  require(launch.tolerance.value_or(0) >= 0, "tolerance must be 0 or more");
  require(!launch.options.budget || launch.options.budget->count() >= 0,
          "budget must be 0 or more");
}

/// Another tolerance is another search.
std::string case_name(const TuningLaunch& launch) {
  return launch.tolerance ? fmt::format("as given, tolerance {}", *launch.tolerance) : "as given";
}

/// The default stream cannot be asked while a stream that it waits for is being captured.
bool is_capturing(Stream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = WARPKILN_DRIVER(cuStreamIsCapturing).unchecked(stream, &status);
  return result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || status != CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace

const Kernel& TunedKernel::for_size(std::int64_t size) const {
  for (const Choice& choice : choices_) {
    if (bucket_field(choice.bucket, size_field) == size_bucket(size)) return choice.kernel;
  }
  return untuned_;
}

TunedKernel Runtime::get_tuned(const Template& kernel, const Parameters& parameters) const {
  const Kernel untuned = get(kernel, parameters);
  std::vector<TunedKernel::Choice> choices;
  for (const Record& record :
       find_choices(state_->records, Device::current().name(), kernel, parameters)) {
    try {
      choices.push_back({record.key.bucket, get(kernel, merged(parameters, record.choice))});
    } catch (const CacheMiss&) {
      throw;
    } catch (const Error& error) {
      state_->records.warn(fmt::format("{} runs untuned where the records choose {}: {}",
                                       kernel.name(), to_string(record.choice), error.what()));
    }
  }
  return {untuned, std::move(choices)};
}

TuningResult Runtime::tune_list(const Template& kernel, const Parameters& parameters,
                                const TuningLaunch& launch,
                                std::span<const Argument> arguments) const {
  check_request(kernel, launch);
  const Kernel untuned = get(kernel, parameters);
  plan_runs(untuned.interface(), arguments);
  if (is_capturing(launch.config(untuned.parameters()).stream)) {
    throw TuningError(kernel.name() + " cannot be tuned while a CUDA graph is being captured");
  }
  const Device gpu = Device::current();
  Runtime unrecorded = *this;  // A manifest has no use for the losers.
  unrecorded.recorder_ = nullptr;
  TemplateSubject subject(unrecorded, kernel, launch, arguments);
  return search({.kernel = kernel,
                 .given = parameters,
                 .bucket = {{size_field, size_bucket(launch.size)}},
                 .gpu = gpu.name(),
                 .target = std::string(gpu.target().name),
                 .asked_cases = {case_name(launch)}},
                subject, state_->records, launch.options);
}

}  // namespace warpkiln
