#include "runtime/tuning/records_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <variant>

#include "runtime/json.hpp"
#include "runtime/json_input.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {
namespace {

/// The length of the text up to the last whole record, or 0. Also enforces the limits.
std::size_t whole_records_length(std::string_view text) {
  constexpr int list_depth = 2;
  std::size_t length = 0;
  require_within(text, {max_records_bytes, max_records_depth}, [&](int depth, std::size_t end) {
    if (depth == list_depth) length = end;
  });
  return length;
}

struct ParsedFile {
  JsonInput document;
  bool is_cut_short;
};

ParsedFile parse_whole_part(std::string_view text) {
  const std::size_t whole = whole_records_length(text);  // NOLINT(*DeadStores): read after a catch
  try {
    return {JsonInput::parse(text), false};
  } catch (const JsonInput::parse_error& error) {
    if (error.byte <= text.size()) throw;
  }
  if (whole == 0) return {{{"format", records_format}, {"records", JsonInput::array()}}, true};
  return {JsonInput::parse(std::string(text.substr(0, whole)) + "]}"), true};
}

ParsedFile parse(std::string_view text) {
  try {
    ParsedFile file = parse_whole_part(text);
    require_format(file.document, records_format);
    if (!file.document.at("records").is_array()) throw TuningError("\"records\" is not a list");
    return file;
  } catch (const JsonInput::exception& error) {
    throw TuningError(fmt::format("it is not a records file: {:.400}", error.what()));
  } catch (const InvalidArgument& error) {
    throw TuningError(error.what());
  }
}

/// The timings and the search may be left out, as in a record that someone wrote by hand.
Record record_of(const JsonInput& json) {
  Record record{.key = {.gpu = json.at("gpu"),
                        .kernel = json.at("kernel"),
                        .revision = json.at("revision"),
                        .shape = parameters_of(json.at("shape")),
                        .bucket = parameters_of(json.at("bucket"))},
                .target = json.at("target"),
                .choice = parameters_of(json.at("choice"))};
  for (const JsonInput& timing : json.value("timings", JsonInput::array())) {
    record.timings.push_back({timing.at("inputs"), timing.at("default_us"), timing.at("best_us")});
  }
  if (const auto search = json.find("search"); search != json.end()) {
    record.search = {search->at("id"), count_of(search->at("tried")), count_of(search->at("total")),
                     search->value("faulted", std::vector<std::string>())};
  }
  return record;
}

/// The record, or what is wrong with it.
std::variant<Record, std::string> read_record(const JsonInput& json) {
  try {
    return record_of(json);
  } catch (const JsonInput::exception& error) {
    return error.what();
  } catch (const InvalidArgument& error) {
    return error.what();
  }
}

JsonInput document_of(const Record& record) {
  const SearchProgress& search = record.search;
  return {{"gpu", record.key.gpu},
          {"target", record.target},
          {"kernel", record.key.kernel},
          {"revision", record.key.revision},
          {"shape", json_of(record.key.shape)},
          {"bucket", json_of(record.key.bucket)},
          {"choice", json_of(record.choice)},
          {"timings", json_of(record.timings)},
          {"search",
           {{"id", search.id},
            {"tried", search.tried},
            {"total", search.total},
            {"faulted", search.faulted}}}};
}

/// One record a line, and the records last, so that a cut loses as little as it can.
std::string lines_of(const JsonInput& document) {
  std::string text = "{\n";
  for (const auto& [name, value] : document.items()) {
    if (name != "records") text += fmt::format("  {}: {},\n", JsonInput(name).dump(), value.dump());
  }
  std::vector<std::string> lines;
  for (const JsonInput& record : document.at("records")) lines.push_back(record.dump());
  return text + fmt::format("  \"records\": [\n    {}\n  ]\n}}\n", fmt::join(lines, ",\n    "));
}

}  // namespace

DecodedRecords decode_records(std::string_view text) {
  const ParsedFile file = parse(text);
  DecodedRecords decoded{.is_cut_short = file.is_cut_short};
  std::size_t number = 0;
  for (const JsonInput& json : file.document.at("records")) {
    ++number;
    auto read = read_record(json);
    if (auto* record = std::get_if<Record>(&read)) {
      decoded.records.push_back(std::move(*record));
    } else {
      decoded.unreadable.push_back(fmt::format("record {}: {}", number, std::get<1>(read)));
    }
  }
  return decoded;
}

std::string with_record(std::string_view text, const Record& record) {
  JsonInput document = parse(text).document;
  auto& records = document.at("records").get_ref<JsonInput::array_t&>();
  std::erase_if(records, [&](const JsonInput& json) {
    const auto read = read_record(json);
    return read.index() == 0 && std::get<Record>(read).key == record.key;
  });
  records.push_back(document_of(record));
  std::string changed = lines_of(document);
  if (changed.size() > max_records_bytes) {
    throw TuningError(fmt::format("it would grow past {} MiB", max_records_bytes >> 20));
  }
  return changed;
}

}  // namespace warpkiln
