#include "runtime/deploy/manifest_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <map>
#include <set>

#include "generator/user_source.hpp"
#include "runtime/json.hpp"

namespace warpkiln {
namespace {

using Templates = std::map<std::string, Template, std::less<>>;

/// JSON cannot hold text that is not UTF-8, such as a Latin-1 comment. That becomes a list of
/// bytes.
JsonInput json_of_bytes(const std::string& bytes) {
  try {
    JsonInput text = bytes;
    text.dump();
    return text;
  } catch (const JsonInput::type_error&) {
    return std::vector<unsigned char>(bytes.begin(), bytes.end());
  }
}

std::string bytes_of(const JsonInput& json) {
  if (!json.is_array()) return json;
  std::string bytes;
  for (const JsonInput& byte : json) bytes += static_cast<char>(count_of(byte, UCHAR_MAX));
  return bytes;
}

JsonInput json_of_file(const SourceFile& file) {
  return {{"name", json_of_bytes(file.name)}, {"text", json_of_bytes(file.text)}};
}

SourceFile file_of(const JsonInput& json) {
  return {bytes_of(json.at("name")), bytes_of(json.at("text"))};
}

JsonInput json_of_template(const TemplateDefinition& code) {
  JsonInput headers = JsonInput::array();
  for (const SourceFile& header : code.headers) headers.push_back(json_of_file(header));
  return {{"kernel", code.kernel.name}, {"file", json_of_file(code.file)}, {"headers", headers}};
}

/// It passes the checks of any template. No name in it is ever used as a path.
Template template_of(const JsonInput& json) {
  std::map<std::string, SourceFile> headers;
  for (const JsonInput& header : json.at("headers").get_ref<const JsonInput::array_t&>()) {
    headers.emplace(header_alias(headers.size()), file_of(header));
  }
  const HeaderSource source{
      .find = [&](const IncludeLine& include,
                  const SourceLocation&) -> std::optional<SourceLocation> {
        const auto found = headers.find(include.name);
        if (found == headers.end()) return std::nullopt;
        return SourceLocation{found->first, found->second.name};
      },
      .read = [&](const std::filesystem::path& alias) { return headers.at(alias).text; }};
  const SourceFile file = file_of(json.at("file"));
  return Template(define_template(json.at("kernel"), {{}, file.name}, file.text, source));
}

/// Entries share their templates, so that memory follows the size of the file.
const Template& kernel_of(const JsonInput& entry, const Templates& stored, Templates& builtin) {
  if (const auto id = entry.find("template"); id != entry.end()) {
    const auto found = stored.find(id->get_ref<const std::string&>());
    if (found != stored.end()) return found->second;
    throw InvalidArgument(fmt::format("there is no template {}", excerpt(*id)));
  }
  const auto& name = entry.at("kernel").get_ref<const std::string&>();
  if (!builtin.contains(name)) builtin.emplace(name, Template::builtin(name));
  return builtin.at(name);
}

JsonInput parse(std::string_view text) {
  JsonInput document = parse_object(text, manifest_limits);
  reading("it is not a manifest of this version", [&] {
    require_format(document, manifest_format);
    if (!document.at("kernels").is_array()) throw InvalidArgument("\"kernels\" is not a list");
    if (!document.emplace("templates", JsonInput::object()).first->is_object()) {
      throw InvalidArgument("\"templates\" is not an object");
    }
  });
  return document;
}

}  // namespace

std::string ManifestEntry::identity() const {
  return fmt::format("{} {} {} {}", request.kernel.name(), request.kernel.definition().id,
                     target->name, to_string(request.parameters));
}

std::vector<ManifestEntry> decode_manifest(std::string_view text) {
  const JsonInput document = parse(text);
  Templates stored;
  for (const auto& item : document.at("templates").items()) {
    stored.emplace(item.key(), reading("template " + excerpt(item.key()),
                                       [&] { return template_of(item.value()); }));
  }
  Templates builtin;
  std::vector<ManifestEntry> entries;
  for (const JsonInput& json : document.at("kernels")) {
    reading(fmt::format("kernel {}", entries.size() + 1), [&] {
      KernelRequest request{kernel_of(json, stored, builtin), parameters_of(json.at("parameters"))};
      request.kernel.resolve(request.parameters);
      entries.push_back({std::move(request), &find_target(json.at("target").get<std::string>())});
    });
  }
  return entries;
}

std::vector<ManifestEntry> read_manifest(const std::filesystem::path& path) {
  return decode_file(path, manifest_limits, decode_manifest);
}

std::string with_entries(std::string_view text, std::span<const ManifestEntry> entries) {
  JsonInput document = text.empty()
                           ? JsonInput{{"format", manifest_format}, {"kernels", JsonInput::array()}}
                           : parse(text);
  for (const auto& [request, target] : entries) {
    JsonInput entry{{"kernel", request.kernel.name()},
                    {"parameters", json_of(request.parameters)},
                    {"target", target->name}};
    if (const std::string& id = request.kernel.definition().id; !id.empty()) {
      entry["template"] = id;
      document["templates"][id] = json_of_template(request.kernel.definition());
    }
    document["kernels"].push_back(std::move(entry));
  }
  std::string changed = document.dump(2) + '\n';
  if (changed.size() > manifest_limits.bytes) {
    throw InvalidArgument(fmt::format("it would grow past {} MiB", manifest_limits.bytes >> 20));
  }
  return changed;
}

std::vector<KernelRequest> requests_for(std::span<const ManifestEntry> entries,
                                        const Target& target) {
  const auto is_ours = [&](const ManifestEntry& entry) { return entry.target == &target; };
  const bool takes_all = std::ranges::none_of(entries, is_ours);
  std::vector<KernelRequest> requests;
  std::set<std::string> listed;
  for (const ManifestEntry& entry : entries) {
    if (!takes_all && !is_ours(entry)) continue;
    if (listed.insert(ManifestEntry{entry.request, &target}.identity()).second) {
      requests.push_back(entry.request);
    }
  }
  return requests;
}

}  // namespace warpkiln
