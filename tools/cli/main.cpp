#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln::tools {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_bad_usage = 2;

using Command = bool (*)(const Options&);

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "warpkiln " WARPKILN_VERSION);
    app_.footer("Exit status: 0 for success, 1 for a failure, 2 for bad usage.");
    add_common_flags(app_);
    add_kernel_commands();
    add_gpu_commands();
    add_cache_commands();
    add(app_, "doctor", run_doctor, "Say whether this machine can compile, cache and launch", "");
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
      if (command_ == nullptr) {
        throw InvalidArgument("a command is needed\n" + app_.help());
      }
      const bool succeeded = command_(options_);
      if (std::fflush(stdout) != 0) throw Error("cannot write to standard output");
      return succeeded ? 0 : exit_failure;
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      return fail(fmt::format("{} (see --help)", error.what()), exit_bad_usage);
    } catch (const InvalidArgument& error) {
      return fail(error.what(), exit_bad_usage);
    } catch (const std::exception& error) {
      return fail(error.what(), exit_failure);
    }
  }

 private:
  int fail(const std::string& message, int status) const {
    fmt::print(stderr, "warpkiln: error: {}\n", message);
    if (options_.json) print_json({{"error", message}});
    return status;
  }

  void add_common_flags(CLI::App& command) {
    command.add_option("--arch", options_.arch, "Target (default: the GPU's, else sm_90a)")
        ->type_name("TARGET");
    command
        .add_option("--cache-dir", options_.cache_dir,
                    "Default: $WARPKILN_CACHE_DIR, else warpkiln in the XDG cache folder")
        ->type_name("DIR");
    command
        .add_option("--read-only-cache-dir", options_.read_only_cache_dirs,
                    "Look here first (default: $WARPKILN_READ_ONLY_CACHE_DIRS)")
        ->type_name("DIR")
        ->allow_extra_args(false);
    command
        .add_option("--records", options_.records,
                    "Tuning records (default: $WARPKILN_RECORDS, else warpkiln/tuning.json in the "
                    "XDG data folder)")
        ->type_name("FILE");
    command.add_option("-j,--jobs", options_.jobs, "Compiles at once (default: one a core)")
        ->check(CLI::Range(1, 1024));
    command.add_flag("--json", options_.json, "Print one JSON object");
  }

  CLI::App& add(CLI::App& parent, const std::string& name, Command command,
                const std::string& summary, const std::string& footer) {
    parent.require_subcommand(0, 1);
    CLI::App& added = *parent.add_subcommand(name, summary);
    added.footer(footer);
    if (command != nullptr) added.callback([this, command] { command_ = command; });
    add_common_flags(added);
    return added;
  }

  void add_kernel_or_file(CLI::App& command) {
    command.add_option("KERNEL", options_.kernel, "See warpkiln list; or your own FILE.cu");
    command.add_option("--kernel", options_.kernel_in_file, "Which one, if the file has several")
        ->type_name("NAME");
    command.add_option("-I,--include-dir", options_.include_dirs, "Also look for headers here")
        ->type_name("DIR")
        ->allow_extra_args(false);
  }

  CLI::App& add_tune() {
    CLI::App& tune =
        add(app_, "tune", run_tune, "Find and record the fastest kernel for each shape",
            "Example: warpkiln tune silu_mul_quant D=768,2048 --budget 60");
    tune.add_option("--budget", options_.budget_seconds,
                    "Stop after about this long; a later run goes on")
        ->type_name("SECONDS")
        ->check(CLI::NonNegativeNumber);
    tune.add_flag("--retune", options_.retune, "Start over where the records have an answer");
    tune.add_flag("--csv", options_.csv, "Print CSV")->excludes("--json");
    return tune;
  }

  void add_kernel_commands() {
    add(app_, "list", run_list, "Show the kernels, with their parameters and domains",
        "Example: warpkiln list silu_mul_quant")
        .add_option("KERNEL", options_.kernel, "One kernel, with its tuning space and inputs too");

    CLI::App& source = add(app_, "source", run_source, "Print a kernel's generated source",
                           "Example: warpkiln source silu_mul_quant D=2048 SCALE_FORMAT=ue8m0");
    add_kernel_or_file(source);
    source.get_option("KERNEL")->required();
    source.add_option("PARAMETERS", options_.axes, "NAME=VALUE; the rest take their defaults");
    source.add_flag("--ptx", options_.ptx, "Print PTX instead");

    add_warm();
  }

  void add_warm() {
    CLI::App& warm =
        add(app_, "warm", run_warm, "Compile kernels into the cache, in parallel; needs no GPU",
            "Examples: warpkiln warm --model config.json --tp 8\n"
            "          warpkiln warm silu_mul_quant D=2048,3072 SCALE_FORMAT=fp32,ue8m0");
    add_kernel_or_file(warm);
    warm.add_option("AXES", options_.axes, "NAME=V1,V2...; their cross product is compiled");
    CLI::Option* model =
        warm.add_option("--model", options_.model, "All the kernels of a Hugging Face config.json");
    CLI::Option* manifest =
        warm.add_option("--manifest", options_.manifest, "The kernels that a run recorded");
    model->excludes(manifest);
    for (CLI::Option* file : {model, manifest}) {
      file->type_name("FILE")->excludes("KERNEL", "--kernel", "--include-dir");
    }
    for (CLI::Option* size :
         {warm.add_option("--tp", options_.parallelism.tp, "GPUs that share each expert's width"),
          warm.add_option("--ep", options_.parallelism.ep,
                          "Groups that the experts are divided into; adds the masked layer")}) {
      size->type_name("N")->check(CLI::Range(1, 1 << 20))->needs(model);
    }
  }

  void add_gpu_commands() {
    for (CLI::App* command :
         {&add(app_, "check", run_check, "Compare operators on the GPU with a reference",
               "Example: warpkiln check silu_mul_quant D=768,1408 ROUTING=zipf"),
          &add(app_, "bench", run_bench, "Check, then time operators against the card's floor",
               "Example: warpkiln bench silu_mul_quant ROWS=48,6144 GRID_MODE=persistent,padded"),
          &add_tune()}) {
      command->add_option("OPERATOR", options_.kernel, "Default: all");
      command->add_option("AXES", options_.axes, "NAME=V1,V2...; see warpkiln list OPERATOR");
    }
  }

  void add_cache_commands() {
    CLI::App& cache = add(app_, "cache", nullptr, "List, verify or prune the cache", "");
    add(cache, "list", run_cache_list, "Show every entry", "");
    add(cache, "verify", run_cache_verify, "Check every entry; fail if one is damaged", "");
    CLI::App& prune = add(cache, "prune", run_cache_prune,
                          "Delete damaged entries and leftovers of dead processes",
                          "Files that are not provably warpkiln's own are never deleted.");
    CLI::Option* all = prune.add_flag("--all", options_.prune_all, "Delete sound entries too");
    prune
        .add_option("--older-than", options_.older_than_days,
                    "Also delete entries compiled at least this long ago")
        ->type_name("DAYS")
        ->check(CLI::Range(0, 36500))
        ->excludes(all);
    prune
        .add_option("--max-size", options_.max_bytes,
                    "Also delete the oldest entries until the rest fit, as in 500MB or 2GiB")
        ->transform(CLI::AsSizeValue(true))
        ->check(CLI::Range(std::uint64_t{0}, std::uint64_t{1} << 60))  // -1 would wrap round.
        ->excludes(all);
  }

  CLI::App app_{"Generates, caches and launches FP8 kernels for mixture-of-experts inference.",
                "warpkiln"};
  Options options_;
  Command command_ = nullptr;
};

}  // namespace
}  // namespace warpkiln::tools

// NOLINTNEXTLINE(bugprone-exception-escape): only if the error itself cannot be printed
int main(int argc, char** argv) { return warpkiln::tools::CommandLine().run(argc, argv); }
