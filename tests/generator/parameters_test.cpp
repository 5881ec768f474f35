#include "warpkiln/parameters.hpp"

#include <cmath>
#include <random>

#include "tests/support/catch.hpp"
#include "warpkiln/errors.hpp"

using namespace warpkiln;

TEST_CASE("a value keeps its type through text") {
  const Value value =
      GENERATE(values<Value>({true, false, 0, -7, 1LL << 40, 2.0, 1e-6, -0.5, "ue8m0"}));
  CHECK(Value::parse(value.text()) == value);
}

TEST_CASE("values of different types differ") {
  CHECK(Value::parse("1") != Value::parse("1.0"));
  CHECK(Value::parse("1") != Value::parse("true"));
}

TEST_CASE("free text is no value") {
  const std::string text = GENERATE(as<std::string>(), "", "a b", "1;", "x\"", "0x10", "1a", "a\nb",
                                    "a\\", "\xc3\xa9", "--1", std::string(129, 'a'));
  CHECK_ERROR(Value::parse(text), InvalidArgument, "is not a number, a bool or an identifier");
}

TEST_CASE("a number must fit its type") {
  CHECK_ERROR(Value::parse("99999999999999999999"), InvalidArgument, "out of range");
  CHECK_ERROR(Value::parse("1e39"), InvalidArgument, "not a finite float");
  CHECK_ERROR(Value::parse("-inf"), InvalidArgument, "not a finite float");
  CHECK_ERROR(Value{std::nan("")}, InvalidArgument, "not a finite float");
}

TEST_CASE("any text is refused or parses to something that is safe in source") {
  const std::string alphabet = "01e.-+_aZ \";/*\\\n";
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 20000; ++round) {
    std::string text(random() % 5, ' ');
    for (char& letter : text) letter = alphabet[random() % alphabet.size()];
    try {
      const Value value = Value::parse(text);
      ++accepted;
      REQUIRE(value.text().find_first_of(" \";/*\\\n") == std::string::npos);
      REQUIRE(Value::parse(value.text()) == value);
    } catch (const InvalidArgument&) {
      continue;
    }
  }
  CHECK(accepted > 1000);
}
