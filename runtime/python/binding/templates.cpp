// Users' templates. Parameters go to Python as JSON, because they are needed only once.

#include <fmt/format.h>

#include <tvm/ffi/container/map.h>
#include <algorithm>
#include <atomic>
#include <functional>
#include <mutex>

#include "runtime/cuda/device.hpp"
#include "runtime/json.hpp"
#include "runtime/operators/tensor_check.hpp"
#include "runtime/python/binding/handle_cache.hpp"
#include "runtime/python/binding/launch_arguments.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln::python {
namespace {

using List = ffi::Array<ffi::Any>;
using Mapping = ffi::Map<ffi::String, ffi::Any>;

Value read_value(const std::string& name, const ffi::AnyView& value) {
  try {
    if (const auto flag = value.as<bool>()) return *flag;
    if (const auto integer = value.as<std::int64_t>()) return *integer;
    if (const auto real = value.as<double>()) return *real;
    if (const auto text = value.as<ffi::String>())
      return std::string_view(text->data(), text->size());
    throw InvalidArgument(describe(value) + " is not a number, a bool or an identifier");
  } catch (const InvalidArgument& error) {
    throw InvalidArgument(fmt::format("parameter {}: {}", name, error.what()));
  }
}

Parameters read_parameters(const ffi::AnyView& mapping) {
  Parameters parameters;
  for (const auto& [name, value] : mapping.cast<Mapping>())
    parameters.emplace(name, read_value(name, value));
  return parameters;
}

/// A template with the values that a call gives to its parameters.
class Specialization {
 public:
  Specialization(Template kernel, Parameters given, bool allows_strides)
      : template_(std::move(kernel)),
        given_(std::move(given)),
        allows_strides_(allows_strides),
        variants_{template_.resolve(given_)} {}

  /// (variant, size, grid, block, shared_bytes, pdl, arguments...). Launches, and returns None,
  /// unless the geometry is that of another variant than the records choose: then returns that one.
  /// A negative size asks for the default.
  ffi::Any launch(ffi::PackedArgs args) {
    const ffi::PackedArgs values = args.Slice(6);
    const Site site = site_of(args[1], values);
    const DeviceScope scope(site.gpu);
    const TunedKernel& kernels = kernels_on(site.gpu);
    const Kernel& kernel = site.size < 0 ? kernels.untuned() : kernels.for_size(site.size);
    const std::int64_t variant =
        &kernel == &kernels.untuned() ? 0 : variant_of(kernel.parameters());
    if (variant != args[0].cast<std::int64_t>()) return variant;
    const LaunchArguments arguments(kernel.interface(), values, allows_strides_);
    kernel.launch_list(read_launch_config(template_.name(), args.Slice(2), site.gpu),
                       arguments.list());
    return nullptr;
  }

  /// (gpu). The parameters of the variants so far, the default first. With a GPU, they include all
  /// that its records choose, and `written` tells the arguments that the kernel can write to.
  ffi::Any describe(ffi::PackedArgs args) {
    Json json{{"written", Json::array()}};
    if (const auto gpu = args[0].as<std::int64_t>()) {
      const DeviceScope scope(static_cast<int>(*gpu));
      const TunedKernel& kernels = kernels_on(static_cast<int>(*gpu));
      for (const auto& choice : kernels.choices()) variant_of(choice.kernel.parameters());
      for (const auto& facts : kernels.untuned().interface().arguments) {
        json["written"].push_back(facts.is_writable != 0);
      }
    }
    const std::scoped_lock lock(mutex_);
    json["variants"] = json_of(variants_);
    return text_of(json);
  }

  /// (size, geometry, tolerance, budget, retune, on_progress, arguments...)
  ffi::Any tune(ffi::PackedArgs args) {
    const ffi::PackedArgs values = args.Slice(6);
    const Site site = site_of(args[0], values);
    const DeviceScope scope(site.gpu);
    const CallReader reader(template_.name());
    const auto geometry = args[1].cast<ffi::Function>();
    const auto report = [tell = args[5].cast<ffi::Function>()](std::size_t done, std::size_t all) {
      call_python(tell, done, all);
    };
    TuningLaunch request{
        .size = site.size,
        .config =
            [&](const Parameters& parameters) {
              const auto list = call_python(geometry, json_of(parameters).dump()).cast<List>();
              const std::vector<ffi::Any> owned(list.begin(), list.end());
              const std::vector<ffi::AnyView> views(owned.begin(), owned.end());
              return read_launch_config(template_.name(), {views.data(), 4}, site.gpu);
            },
        .tolerance = reader.number<double>("tolerance", args[2]),
        .options = {.retune = reader.number<bool>("retune", args[4]).value_or(false),
                    .on_progress = report}};
    if (const auto seconds = reader.number<double>("budget", args[3])) {
      request.options.budget.emplace(*seconds);
    }
    const Kernel untuned = runtime_.get(template_, given_);
    const LaunchArguments arguments(untuned.interface(), values, allows_strides_);
    const TuningResult result = runtime_.tune_list(template_, given_, request, arguments.list());
    ++generation_;
    return text_of(json_of(result));
  }

 private:
  struct Site {
    int gpu;
    std::int64_t size;
  };

  /// The first tensor decides the GPU, and the size unless one is given.
  Site site_of(const ffi::AnyView& size, ffi::PackedArgs values) const {
    const auto given = CallReader(template_.name()).number<std::int64_t>("size", size);
    for (int index = 0; index < values.size(); ++index) {
      const DLTensor* tensor = tensor_in(values[index]);
      if (tensor == nullptr) continue;
      if (memory_of(*tensor) != Memory::gpu) break;
      return {tensor->device.device_id, given.value_or(count_elements(*tensor))};
    }
    return {Device::current().handle(), given.value_or(0)};
  }

  const TunedKernel& kernels_on(int gpu) {
    return kernels_.get({gpu, generation_}, [&] { return runtime_.get_tuned(template_, given_); });
  }

  std::int64_t variant_of(const Parameters& parameters) {
    const std::scoped_lock lock(mutex_);
    const std::int64_t index = std::ranges::find(variants_, parameters) - variants_.begin();
    if (index == std::ssize(variants_)) variants_.push_back(parameters);
    return index;
  }

  Runtime runtime_ = current_runtime();
  Template template_;
  Parameters given_;
  bool allows_strides_;
  /// Rises with each tune(), so that the records are read again.
  std::atomic<int> generation_ = 0;
  HandleCache<std::pair<int, int>, TunedKernel> kernels_;
  std::mutex mutex_;
  std::vector<Parameters> variants_;
};

TuningSpace read_space(const ffi::AnyView& axes, const ffi::AnyView& where) {
  TuningSpace space;
  for (const auto& [name, values] : axes.cast<Mapping>()) {
    const auto* list = values.as<ffi::ArrayObj>();
    if (list == nullptr)
      refuse("space", std::string(name),
             fmt::format("is {}, but must be a list of values", describe(values)));
    Axis& axis = space.axes.emplace_back(Axis{name, {}});
    for (const ffi::Any& value : *list) axis.values.push_back(read_value(name, value));
  }
  if (where != nullptr) {
    space.allows = [allows = where.cast<ffi::Function>()](const Parameters& all) {
      return call_python(allows, json_of(all).dump()).cast<bool>();
    };
  }
  return space;
}

/// (path, source, name, include_dirs, space, where, strided). Gives the kernel's name, and a
/// function from parameters to the functions of their Specialization.
ffi::Any open_template(ffi::PackedArgs args) {
  const auto name = args[2].cast<std::string>();
  std::vector<std::filesystem::path> folders;
  for (const ffi::Bytes& folder : args[3].cast<ffi::Array<ffi::Bytes>>())
    folders.emplace_back(std::string(folder));
  const Template kernel =
      (args[0] == nullptr
           ? Template::from_source(name, args[1].cast<std::string>(), folders)
           : Template::from_file(std::string(args[0].cast<ffi::Bytes>()), {name, folders}))
          .with_space(read_space(args[4], args[5]));
  const auto specialize = [kernel, allows_strides = args[6].cast<bool>()](ffi::PackedArgs given) {
    const auto self =
        std::make_shared<Specialization>(kernel, read_parameters(given[0]), allows_strides);
    List functions;
    for (const auto method :
         {&Specialization::launch, &Specialization::describe, &Specialization::tune}) {
      functions.push_back(function_of(std::bind_front(method, self)));
    }
    return functions;
  };
  return List{kernel.name(), function_of(specialize)};
}

const Export exported("open_template", open_template);

}  // namespace
}  // namespace warpkiln::python
