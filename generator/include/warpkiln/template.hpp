#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "warpkiln/parameters.hpp"

namespace warpkiln {

/// The parameters that a tuner may choose. None of them may change the result beyond rounding.
struct TuningSpace {
  std::vector<Axis> axes{};
  /// Sees all the parameters of a candidate. Empty allows every one.
  std::function<bool(const Parameters&)> allows{};
};

struct TemplateFileOptions {
  /// Empty: the file's only kernel, else the one that is named after the file.
  std::string kernel{};
  std::vector<std::filesystem::path> include_dirs{};
};

/// One of the kernels of an operator that has several.
struct BuiltinKernel {
  std::string name;
  Parameters parameters;
};

struct TemplateDefinition;

/// CUDA C++ with named compile-time parameters. Copies are cheap.
class Template {
 public:
  /// One of the kernels that `warpkiln list` shows.
  static Template builtin(std::string_view name);

  /// `source` defines an `extern "C" __global__` function called `name`. Headers are read at once,
  /// so this and from_file() are part of the runtime library.
  static Template from_source(const std::string& name, std::string_view source,
                              const std::vector<std::filesystem::path>& include_dirs = {});

  static Template from_file(const std::filesystem::path& path,
                            const TemplateFileOptions& options = {});

  /// The same template, tunable. The default is the first combination that the space allows; a
  /// built-in kernel keeps its own.
  Template with_space(TuningSpace space) const;

  const std::string& name() const;
  const std::string& source() const;
  const TuningSpace& space() const { return *space_; }
  /// Tuning records hold for one revision: a hash of a user's code, or a built-in kernel's number.
  const std::string& revision() const;

  /// The parameters that a kernel would be built with: checked, and with the defaults filled in.
  Parameters resolve(const Parameters& given) const;

  /// resolve(), without the parameters that are left to the tuner.
  Parameters shape(const Parameters& given) const;

  /// The values that a tuner can give those parameters, the default first.
  std::vector<Parameters> choices(const Parameters& given) const;

  /// Whether a recorded choice can still be used.
  bool can_choose(const Parameters& given, const Parameters& choice) const;

  explicit Template(TemplateDefinition definition);
  const TemplateDefinition& definition() const { return *definition_; }

 private:
  std::vector<Axis> open_axes(const Parameters& given) const;
  bool allows(const Parameters& complete) const;

  std::shared_ptr<const TemplateDefinition> definition_;
  std::shared_ptr<const TuningSpace> space_;
};

}  // namespace warpkiln
