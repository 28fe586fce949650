#include "core/identity/runtime_file_parsers.hpp"

#include <initializer_list>
#include <stdexcept>

#include "core/codec/json_parser.hpp"
#include "core/support/text.hpp"

namespace gputally {
namespace {

using codec::Json;

/// What Kubernetes calls the container that only holds a pod's namespaces.
constexpr std::string_view kSandbox = "POD";
/// A log's name is cut at 255 bytes, which shortens the id. Fewer digits than this tell nothing.
constexpr std::size_t kShortestId = 8;

/// A file past the limits is as good as a malformed one.
Json parse(std::string_view text) {
  constexpr std::size_t kMostValues = 100'000;
  try {
    return codec::parse_json(text, kMostValues);
  } catch (const std::invalid_argument&) {
    return {};
  }
}

const Json& member(const Json& object, const char* key) {
  static const Json kNothing;
  const auto found = object.find(key);
  return found != object.end() ? *found : kNothing;
}

std::string first_text(const Json& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (const Json& value = member(object, key); value.is_string()) return value.get<std::string>();
  }
  return {};
}

OwnerNames from_labels(const Json& labels) {
  OwnerNames names{
      .pod_namespace = first_text(
          labels, {"io.kubernetes.cri.sandbox-namespace", "io.kubernetes.pod.namespace"}),
      .pod = first_text(labels, {"io.kubernetes.cri.sandbox-name", "io.kubernetes.pod.name"}),
      .pod_uid = first_text(labels, {"io.kubernetes.cri.sandbox-uid", "io.kubernetes.pod.uid"}),
      .container = first_text(labels, {"io.kubernetes.cri.container-name",
                                       "io.kubernetes.container.name", "nerdctl/name"})};
  if (first_text(labels, {"io.kubernetes.cri.container-type"}) == "sandbox") {
    names.container = kSandbox;
  }
  return names;
}

}  // namespace

std::optional<OwnerNames> parse_oci_config(std::string_view text) {
  const Json config = parse(text);
  if (!config.is_object()) return std::nullopt;
  return from_labels(member(config, "annotations"));
}

std::optional<OwnerNames> parse_docker_config(std::string_view text) {
  const Json config = parse(text);
  if (!member(config, "Name").is_string()) return std::nullopt;
  OwnerNames names = from_labels(member(member(config, "Config"), "Labels"));
  if (names.container.empty()) names.container = base_name(first_text(config, {"Name"}));
  return names;
}

std::optional<OwnerNames> parse_podman_list(std::string_view text, std::string_view container_id) {
  const Json list = parse(text);
  if (!list.is_array()) return std::nullopt;
  for (const Json& entry : list) {
    const Json& names = member(entry, "names");
    const bool named = names.is_array() && !names.empty() && names.front().is_string();
    if (named && first_text(entry, {"id"}) == container_id) {
      return OwnerNames{.container = names.front().get<std::string>()};
    }
  }
  return OwnerNames{};
}

std::string parse_docker_data_root(std::string_view text) {
  return first_text(parse(text), {"data-root"});
}

std::string parse_dockerd_data_root(std::string_view cmdline) {
  const auto words = split(cmdline, '\0');
  for (std::size_t i = 0; i < words.size(); ++i) {
    std::string_view word = words[i];
    if (strip_prefix(word, "--data-root=")) return std::string(word);
    if (word == "--data-root" && i + 1 < words.size()) return std::string(words[i + 1]);
  }
  return {};
}

std::string parse_storage_root(std::string_view text) {
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (trim(take_until(line, '=')) != "graphroot") continue;
    line = trim(line);
    if (line.empty()) break;
    const char quote = line.front();
    line.remove_prefix(1);
    return std::string(take_until(line, quote));
  }
  return {};
}

std::optional<OwnerNames> parse_container_log_name(std::string_view name,
                                                   std::string_view container_id) {
  const auto dash = name.rfind('-');
  if (!strip_suffix(name, ".log") || dash == std::string_view::npos) return std::nullopt;
  const std::string_view id = name.substr(dash + 1);
  if (id.size() < kShortestId || !container_id.starts_with(id)) return std::nullopt;
  const auto parts = split(name.substr(0, dash), '_');
  if (parts.size() != 3) return std::nullopt;
  return OwnerNames{.pod_namespace = std::string(parts[1]),
                    .pod = std::string(parts[0]),
                    .container = std::string(parts[2])};
}

std::optional<OwnerNames> parse_pod_log_name(std::string_view name, std::string_view pod_uid) {
  if (!name.ends_with(pod_uid)) return std::nullopt;
  const auto parts = split(name, '_');
  if (parts.size() != 3 || parts[2] != pod_uid) return std::nullopt;
  return OwnerNames{.pod_namespace = std::string(parts[0]), .pod = std::string(parts[1])};
}

std::string parse_slurm_title(std::string_view title) {
  if (!strip_prefix(title, "slurmstepd: [")) return {};
  const std::string_view number = take_until(title, '.');
  return parse_number<std::uint64_t>(number) ? std::string(number) : std::string();
}

}  // namespace gputally
