#include "core/gpu/nvml/protocol.hpp"

#include "core/codec/json_codec.hpp"
#include "core/codec/snapshot_members.hpp"

namespace gputally::codec {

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

std::string to_line(const Reply& reply) {
  codec::Json json = codec::Writer::write(reply);
  if (reply.round && reply.round->device.gpu.empty()) json["round"].erase("device");
  return json.dump() + '\n';
}

Reply parse_reply(std::string_view line) {
  constexpr std::size_t kMostValues = 500'000;
  auto reply = codec::Reader::as<Reply>(codec::parse_json(line, kMostValues));
  codec::expect(reply.gpu < kMostGpus && reply.gpu_count <= kMostGpus, "the number of a GPU");
  const auto check_duration = [](Nanos span) {
    codec::expect(span >= Nanos{} && span < std::chrono::years(10), "a duration");
  };
  check_duration(reply.duration);
  if (!reply.round) return reply;
  check_duration(reply.round->duration);
  codec::expect(reply.round->rejected >= 0 && reply.round->rejected <= (1 << 20), "a count");
  for (const ClientSample& client : reply.round->clients) {
    codec::expect(client.gpu == reply.round->device.gpu, "the clients of that GPU");
  }
  return reply;
}

}  // namespace gputally::nvml
