#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "generator/program.hpp"
#include "runtime/json_input.hpp"

// The text of a manifest; docs/deployment.md gives the format. Refusals are InvalidArgument.
namespace warpkiln {

constexpr int manifest_format = 1;
constexpr JsonLimits manifest_limits{std::size_t{64} << 20, 16};

struct ManifestEntry {
  KernelRequest request;
  const Target* target;

  /// Equal for entries that ask for the same.
  std::string identity() const;
};

std::vector<ManifestEntry> decode_manifest(std::string_view text);

/// Refusals name the file.
std::vector<ManifestEntry> read_manifest(const std::filesystem::path& path);

/// `text`, which may be empty, with the entries at its end. All else stays, understood or not.
std::string with_entries(std::string_view text, std::span<const ManifestEntry> entries);

/// Those that were recorded on this target, or all if none was. Each comes once.
std::vector<KernelRequest> requests_for(std::span<const ManifestEntry> entries,
                                        const Target& target);

}  // namespace warpkiln
