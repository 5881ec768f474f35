// The module's table of functions, and its runtime.

#include <map>
#include <mutex>
#include <optional>

#include "runtime/python/binding/interop.hpp"

namespace warpkiln::python {
namespace {

/// Never freed: it holds Python objects, and would outlive the interpreter.
struct Module {
  std::map<std::string, ffi::Any (*)(ffi::PackedArgs)> functions;
  std::mutex mutex;
  std::optional<Runtime> runtime;  ///< Python configures it before any other call.

  static Module& instance() {
    static auto* const module = new Module;
    return *module;
  }
};

/// (warn, strict, cache_dir, records, record_manifest, read_only_cache_dirs...)
ffi::Any configure(ffi::PackedArgs args) {
  const auto warn = args[0].cast<ffi::Function>();
  RuntimeOptions options{.cache_dir = path_of(args[2]),
                         .on_warning = [warn](std::string_view text) { warn(message_of(text)); },
                         .records = path_of(args[3]),
                         .strict = CallReader("configure").number<bool>("strict", args[1]),
                         .record_manifest = path_of(args[4])};
  for (int i = 5; i < args.size(); ++i) options.read_only_cache_dirs.push_back(path_of(args[i]));
  std::optional<Runtime> runtime(options);
  Module& module = Module::instance();
  const std::scoped_lock lock(module.mutex);
  std::swap(module.runtime, runtime);
  return nullptr;
}

const Export exported("configure", configure);

ffi::Function find_function(const std::string& name) {
  return function_of(Module::instance().functions.at(name));
}

}  // namespace

Export::Export(const char* name, ffi::Any (*body)(ffi::PackedArgs)) {
  Module::instance().functions.emplace(name, body);
}

Runtime current_runtime() {
  Module& module = Module::instance();
  const std::scoped_lock lock(module.mutex);
  return module.runtime.value();
}

TVM_FFI_DLL_EXPORT_TYPED_FUNC(find_function, find_function)

}  // namespace warpkiln::python
