#include "core/gpu/nvml/protocol.hpp"

#include <algorithm>

#include "core/codec/json_codec.hpp"
#include "core/codec/snapshot_members.hpp"

namespace gputally::nvml {
namespace {

/// The engines of a round's clients, which all have the same ones or none. Each in an object of its
/// own, they would be most of a reply.
struct ClientShares {
  std::vector<std::string> types;
  std::vector<double> shares;  ///< For each client that is `measured`, one for each type.
};

}  // namespace
}  // namespace gputally::nvml

namespace gputally::codec {

constexpr auto members(Of<nvml::ClientShares> /*tag*/) {
  using T = nvml::ClientShares;
  return all_members(must("types", &T::types), must("shares", &T::shares));
}

constexpr auto members(Of<nvml::Round> /*tag*/) {
  using T = nvml::Round;
  return all_members(may("device", &T::device), may("clients", &T::clients),
                     may("health", &T::health), may("lost", &T::lost),
                     may("needs_restart", &T::needs_restart), may("rejected", &T::rejected),
                     may("duration_ns", &T::duration));
}

constexpr auto members(Of<nvml::Reply> /*tag*/) {
  using T = nvml::Reply;
  return all_members(may("gpu", &T::gpu), may("duration_ns", &T::duration),
                     may("gpu_count", &T::gpu_count), may("failure", &T::failure),
                     may("round", &T::round), may("xid", &T::xid));
}

}  // namespace gputally::codec

namespace gputally::nvml {

namespace {

constexpr const char* kSharesKey = "client_shares";

ClientShares take_shares(std::vector<ClientSample>& clients) {
  ClientShares taken;
  for (ClientSample& client : clients) {
    const bool is_first = taken.types.empty();
    for (const GpuEngineSample& engine : std::exchange(client.engines, {})) {
      if (is_first) taken.types.push_back(engine.type);
      taken.shares.push_back(engine.share.value_or(0));
    }
  }
  return taken;
}

void give_shares(const ClientShares& given, std::vector<ClientSample>& clients) {
  constexpr std::size_t kMostTypes = 16;
  constexpr std::size_t kLongestType = 64;
  codec::expect(given.types.size() <= kMostTypes &&
                    std::ranges::all_of(given.types,
                                        [](const auto& one) { return one.size() <= kLongestType; }),
                "a few engines with short names");
  const auto measured = std::ranges::count(clients, true, &ClientSample::measured);
  codec::expect(std::ssize(given.shares) == measured * std::ssize(given.types),
                "a share for each engine of each client");
  for (auto share = given.shares.begin(); ClientSample & client : clients) {
    if (!client.measured) continue;
    client.engines.reserve(given.types.size());
    for (const std::string& type : given.types) {
      client.engines.push_back({.name = type, .type = type, .share = *share++});
    }
  }
}

}  // namespace

std::string to_line(Reply reply) {
  using Writer = codec::BasicWriter<codec::Defaults::LeftOut>;
  const ClientShares shares = reply.round ? take_shares(reply.round->clients) : ClientShares{};
  codec::Json json = Writer::write(reply);
  if (!shares.types.empty()) json[kSharesKey] = Writer::write(shares);
  if (reply.round && reply.round->device.gpu.empty()) json["round"].erase("device");
  return json.dump() + '\n';
}

Reply parse_reply(std::string_view line) {
  constexpr std::size_t kMostValues = 500'000;
  const codec::Json json = codec::parse_json(line, kMostValues);
  auto reply = codec::Reader::as<Reply>(json);
  codec::expect(reply.gpu < kMostGpus && reply.gpu_count <= kMostGpus, "the number of a GPU");
  const auto check_duration = [](Nanos span) {
    codec::expect(span >= Nanos{} && span < std::chrono::years(10), "a duration");
  };
  check_duration(reply.duration);
  if (!reply.round) return reply;
  check_duration(reply.round->duration);
  codec::expect(reply.round->rejected >= 0 && reply.round->rejected <= (1 << 20), "a count");
  if (const auto shares = json.find(kSharesKey); shares != json.end()) {
    give_shares(codec::Reader::as<ClientShares>(*shares), reply.round->clients);
  }
  for (const ClientSample& client : reply.round->clients) {
    codec::expect(client.gpu == reply.round->device.gpu, "the clients of that GPU");
  }
  return reply;
}

}  // namespace gputally::nvml
