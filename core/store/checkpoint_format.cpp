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
                     must("unix_ms", &T::unix_ms), must("ledger", &T::ledger));
}

}  // namespace gputally::codec

namespace gputally::store {

std::string to_text(const CheckpointFile& file) {
  return codec::Writer::write(file).dump() + '\n';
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
