#include "core/store/checkpoint_format.hpp"

#include "core/codec/json_codec.hpp"
#include "core/codec/snapshot_members.hpp"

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

/// Writes what codec::Reader reads, with no tree in between: a checkpoint is written at every poll.
class TextWriter {
 public:
  std::string out;

  template <std::integral Integer>
  void write(Integer number) {
    out += std::to_string(number);
  }
  void write(bool flag) { out += flag ? "true" : "false"; }
  void write(double number) { append_number(out, number); }
  void write(Nanos time) { append_number(out, std::int64_t{time.count()}); }

  void write(const std::string& text) {
    out += '"';
    for (const char c : printable(text)) {
      if (c == '"' || c == '\\') out += '\\';
      out += c;
    }
    out += '"';
  }

  void write(const Readings& readings) {
    out += '{';
    for (const auto& [id, value] : readings) write_member(info(id).name, value);
    close('}');
  }

  template <typename Key, typename T>
  void write(const std::map<Key, T>& values) {
    out += '{';
    for (const auto& [key, value] : values) {
      if constexpr (std::integral<Key>) {
        write(std::to_string(key));
      } else {
        write(key);
      }
      out += ':';
      write(value);
      out += ',';
    }
    close('}');
  }

  template <typename T>
  void write(const std::vector<T>& values) {
    out += '[';
    for (const T& value : values) {
      write(value);
      out += ',';
    }
    close(']');
  }

  template <codec::Record T>
  void write(const T& record) {
    out += '{';
    std::apply([&](auto... each) { (write_member(each.key, record.*each.field), ...); },
               members(codec::Of<T>{}));
    close('}');
  }

 private:
  template <typename T>
  void write_member(std::string_view key, const T& value) {
    out.append(1, '"').append(key).append("\":");
    write(value);
    out += ',';
  }

  template <typename T>
  void write_member(std::string_view key, const std::optional<T>& value) {
    if (value) write_member(key, *value);
  }

  void close(char bracket) {
    if (out.back() == ',') out.pop_back();
    out += bracket;
  }
};

}  // namespace

std::string to_text(const CheckpointFile& file) {
  TextWriter writer;
  writer.write(file);
  writer.out += '\n';
  return std::move(writer.out);
}

CheckpointFile parse_checkpoint(std::string_view text) {
  constexpr std::size_t kMostValues = 1'000'000;
  const codec::Json json = codec::parse_json(text, kMostValues);
  if (json.is_discarded()) throw std::invalid_argument("it is torn, or is not JSON");
  const auto version = json.find("gputally_checkpoint");
  if (version == json.end()) throw std::invalid_argument("it is not a checkpoint of gputally's");
  if (*version != 1) throw std::invalid_argument("a newer gputally wrote it");
  return codec::Reader::as<CheckpointFile>(json);
}

}  // namespace gputally::store
