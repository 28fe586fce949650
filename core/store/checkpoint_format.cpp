#include "core/store/checkpoint_format.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/codec/json_codec.hpp"
#include "core/codec/snapshot_members.hpp"
#include "core/support/text_buffer.hpp"

// Users have stored these keys: add to them, and never rename one.

namespace gputally::codec {

constexpr auto members(Of<SavedClock> /*tag*/) {
  using T = SavedClock;
  return all_members(must("idle_ns", &T::idle_for), must("until_ns", &T::covered_until),
                     may("last_named_ns", &T::last_named));
}

constexpr auto members(Of<SavedHolding> /*tag*/) {
  using T = SavedHolding;
  return all_members(may("totals", &T::totals), must("clock", &T::clock), may("held", &T::held),
                     may("allocated", &T::allocated), may("holders", &T::holders),
                     may("counters", &T::counters), may("most_watts", &T::most_watts));
}

constexpr auto members(Of<OwnerAccount> /*tag*/) {
  using T = OwnerAccount;
  return all_members(must("owner", &T::owner), may("label", &T::label),
                     must("from_unix_ms", &T::from_unix_ms),
                     must("until_unix_ms", &T::until_unix_ms), may("gpus", &T::gpus),
                     may("limited_ns", &T::limited));
}

constexpr auto members(Of<SavedPower> /*tag*/) {
  using T = SavedPower;
  return all_members(may("until_ns", &T::until), may("microjoules", &T::microjoules),
                     may("resting_watts", &T::resting_watts));
}

constexpr auto members(Of<SavedDevice> /*tag*/) {
  using T = SavedDevice;
  return all_members(may("totals", &T::totals), must("clock", &T::clock), may("power", &T::power));
}

constexpr auto members(Of<Checkpoint> /*tag*/) {
  using T = Checkpoint;
  return all_members(must("time_ns", &T::time), may("devices", &T::devices),
                     may("owners", &T::owners), may("processes", &T::processes));
}

constexpr auto members(Of<store::CheckpointFile> /*tag*/) {
  using T = store::CheckpointFile;
  return all_members(must("gputally_checkpoint", &T::version), may("boot_id", &T::boot_id),
                     must("unix_ms", &T::unix_ms), must("ledger", &T::ledger),
                     may("ended", &T::ended));
}

}  // namespace gputally::codec

namespace gputally::store {
namespace {

/// The last member is a hash of the text before it. A checkpoint is written over an older one, so a
/// power cut can leave pages of both, and the mixture can be valid JSON.
constexpr std::string_view kHashKey = R"(,"hash":)";

/// The bytes that stand for themselves in a JSON string.
constexpr auto kIsPlain = [] {
  std::array<bool, 256> plain{};
  for (std::size_t c = ' '; c <= '~'; ++c) plain.at(c) = c != '"' && c != '\\';
  return plain;
}();

/// It takes eight bytes at a time: a hash of single bytes costs as much as making the text.
std::uint64_t hash_of_text(std::string_view text) {
  constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15;
  std::uint64_t hash = text.size();
  std::uint64_t word = 0;
  for (; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    hash = std::rotl((hash ^ word) * kOdd, 29);
  }
  return hash ^ stable_hash(text);
}

/// Writes what codec::Reader reads, with no tree in between: a checkpoint is written at every poll.
/// Each value ends in a comma, which the bracket after it takes back.
class TextWriter {
 public:
  explicit TextWriter(TextBuffer& out) : out_(out) {}

  void write_file(const CheckpointParts& file) {
    out_.put(R"({"gputally_checkpoint":1,)");
    write_member("boot_id", file.boot_id);
    write_member("unix_ms", file.unix_ms);
    write_member("ledger", file.ledger);
    if (!file.ended.empty()) write_member("ended", file.ended);
    take_comma_back();
    out_.put(kHashKey, hash_of_text(out_.text()));
    // The kernel stores a file's size apart from its pages. Blanks keep the size the same from poll
    // to poll, so that a power cut does not leave one checkpoint's size with another's text.
    constexpr std::size_t kPage = 4096;
    out_.put(std::string(kPage - 1 - (out_.text().size() + 1) % kPage, ' '), "}\n");
  }

 private:
  void take_comma_back() {
    if (out_.text().ends_with(',')) out_.cut(out_.text().size() - 1);
  }

  template <typename Bracket>
  void close(const Bracket& bracket) {
    take_comma_back();
    out_.put(bracket, ",");
  }

  void write(Nanos time) { out_.put(time.count(), ","); }

  void write(const std::string& text) {
    const auto is_plain = [](char c) { return kIsPlain[static_cast<unsigned char>(c)]; };
    if (!std::all_of(text.begin(), text.end(), is_plain))
      return out_.put(codec::Json(printable(text)).dump(), ",");
    out_.put("\"", text, "\",");
  }

  void write(const Readings& readings) {
    out_.put("{");
    for (const auto& [id, value] : readings) write_member(info(id).name, value);
    close("}");
  }

  template <typename Key, typename T>
  void write(const std::map<Key, T>& values) {
    out_.put("{");
    for (const auto& [key, value] : values) {
      if constexpr (std::integral<Key>) {
        out_.put("\"", key, "\":");
      } else {
        write(key);
        take_comma_back();
        out_.put(":");
      }
      write(value);
    }
    close("}");
  }

  template <typename T>
  void write(const std::vector<T>& values) {
    out_.put("[");
    for (const T& value : values) write(value);
    close("]");
  }

  template <codec::Record T>
  void write(const T& record) {
    static constexpr auto kMembers = members(codec::Of<T>{});
    out_.put("{");
    const auto write_unless_empty = [&](const auto& member) {
      const auto& value = record.*member.field;
      if constexpr (requires { value.empty(); }) {
        if (value.empty() && member.presence == codec::Presence::Optional) return;
      }
      write_member(member.key, value);
    };
    std::apply([&](const auto&... each) { (write_unless_empty(each), ...); }, kMembers);
    close("}");
  }

  template <typename T>
  void write_member(std::string_view key, const T& value) {
    if constexpr (std::same_as<T, bool>) {
      out_.put("\"", key, "\":", value ? "true," : "false,");
    } else if constexpr (std::same_as<T, Nanos>) {
      write_member(key, value.count());
    } else if constexpr (std::is_arithmetic_v<T>) {
      out_.put("\"", key, "\":", value, ",");
    } else {
      out_.put("\"", key, "\":");
      write(value);
    }
  }

  template <typename T>
  void write_member(std::string_view key, const std::optional<T>& value) {
    if (value) write_member(key, *value);
  }

  TextBuffer& out_;
};

}  // namespace

std::string to_text(const CheckpointParts& file, std::string buffer) {
  TextBuffer out(std::move(buffer));
  TextWriter(out).write_file(file);
  return std::move(out).take();
}

CheckpointFile parse_checkpoint(std::string_view text) {
  constexpr std::size_t kMostValues = 1'000'000;
  const codec::Json json = codec::parse_json(text, kMostValues);
  if (json.is_discarded()) throw std::invalid_argument("it is torn, or is not JSON");
  const auto version = json.find("gputally_checkpoint");
  if (version == json.end()) throw std::invalid_argument("it is not a checkpoint of gputally's");
  if (*version != 1) throw std::invalid_argument("a newer gputally wrote it");
  if (const std::size_t hashed = text.rfind(kHashKey);
      hashed != std::string_view::npos && json.contains("hash") &&
      json.at("hash") != hash_of_text(text.substr(0, hashed))) {
    throw std::invalid_argument("it is torn: its hash does not fit");
  }
  return codec::Reader::as<CheckpointFile>(json);
}

}  // namespace gputally::store
