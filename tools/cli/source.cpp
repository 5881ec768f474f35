#include <fmt/format.h>

#include "generator/program.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "tools/axes.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln::tools {

bool run_source(const Options& options) {
  const Template kernel = Template::builtin(options.kernel);
  Parameters given;
  for (const Axis& axis : parse_axes(options.axes)) {
    if (axis.values.size() > 1) {
      throw InvalidArgument(fmt::format("source takes one value for each parameter, but {} has {}",
                                        axis.name, axis.values.size()));
    }
    given.emplace(axis.name, axis.values.front());
  }
  const Program program = make_program(kernel, given, options.target());
  const std::string text = options.ptx ? Nvrtc::instance().ptx(program) : program.source;
  if (options.json) {
    print_json({{"kernel", kernel.name()},
                {"target", program.target->name},
                {"parameters", json_of(kernel.resolve(given))},
                {"key", program.key().hex()},
                {options.ptx ? "ptx" : "source", text}});
  } else {
    fmt::print("{}", text);
  }
  return true;
}

}  // namespace warpkiln::tools
