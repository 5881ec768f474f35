#include "runtime/tuning/record_lookup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "generator/cross_product.hpp"
#include "generator/definition.hpp"

namespace warpkiln {
namespace {

bool is_part_of(const Parameters& part, const Parameters& whole) {
  return std::ranges::all_of(part, [&](const auto& entry) {
    const auto found = whole.find(entry.first);
    return found != whole.end() && found->second == entry.second;
  });
}

bool has_same_names(const Parameters& left, const Parameters& right) {
  return std::ranges::equal(
      left, right, [](const auto& one, const auto& other) { return one.first == other.first; });
}

}  // namespace

std::vector<Record> find_choices(const RecordsFile& file, std::string_view gpu,
                                 const Template& kernel, const Parameters& given) {
  const auto snapshot = file.read();
  std::vector<Record> choices;
  if (snapshot->records.empty()) return choices;
  const Parameters shape = kernel.shape(given);
  std::set<std::string> current;
  std::set<std::string> stale;
  for (const Record& record : snapshot->records) {
    const RecordKey& key = record.key;
    if (key.kernel != kernel.name() || key.gpu != gpu || key.shape != shape) continue;
    const bool is_current = key.revision == kernel.revision() &&
                            (record.choice.empty() || kernel.can_choose(given, record.choice));
    (is_current ? current : stale).insert(to_string(key.bucket));
    if (is_current && !record.choice.empty()) choices.push_back(record);
  }
  if (!std::ranges::includes(current, stale)) {
    file.warn(fmt::format(
        "{} has stale records for {} {}, from another revision of the kernel or its space. They "
        "are kept and ignored; tune again",
        file.path().string(), kernel.name(), to_string(shape)));
  }
  return choices;
}

std::vector<Parameters> with_recorded_variants(const RecordsFile& file, std::string_view target,
                                               const Template& kernel,
                                               std::vector<Parameters> cases) {
  const auto snapshot = file.read();
  const KernelDeclaration* declaration = kernel.definition().declaration;
  std::set<std::string> listed;
  for (const Parameters& parameters : cases) listed.insert(to_string(parameters));
  for (const Record& record : snapshot->records) {
    const RecordKey& key = record.key;
    if (key.kernel != kernel.name() || key.revision != kernel.revision() ||
        record.target != target || record.choice.empty()) {
      continue;
    }
    const Parameters variant = merged(key.shape, record.choice);
    const bool is_asked = std::ranges::any_of(cases, [&](const Parameters& asked) {
      return is_part_of(key.shape, asked) && has_same_names(variant, asked) &&
             (declaration == nullptr || declaration->schema.accepts(variant));
    });
    if (is_asked && listed.insert(to_string(variant)).second) cases.push_back(variant);
  }
  return cases;
}

}  // namespace warpkiln
