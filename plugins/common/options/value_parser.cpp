#include "plugins/common/options/value_parser.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "core/support/text.hpp"

namespace gputally {
namespace {

constexpr std::string_view kCgroupMount = "/sys/fs/cgroup";

bool is_one_of(char c, std::string_view set) {
  return set.find(c) != std::string_view::npos;
}

bool is_blank(char c) {
  return is_one_of(c, " \t\n");
}

/// A comment's mark has a blank or a closing quote before it, or a blank after it.
bool starts_comment(std::string_view text, std::size_t at, bool after_quote) {
  std::string_view rest = text.substr(at);
  const bool is_slashes = strip_prefix(rest, "//");
  if (!is_slashes && !strip_prefix(rest, "#") && !strip_prefix(rest, ";")) return false;
  if (at == 0 && is_slashes) return !rest.empty() && is_blank(rest.front());  // Else it is a path.
  if (at == 0 || is_blank(text[at - 1]) || (after_quote && text[at] != ';')) return true;
  return rest.empty() ? text[at] == ';' : is_blank(rest.front());
}

/// A value taken apart.
struct Scanned {
  std::string text;          ///< Less quotes and comment.
  std::vector<bool> quoted;  ///< For each byte of `text`.
  std::string_view comment;  ///< With its mark.
  bool comment_is_apart = false;
};

/// A quote opens only at the start of a word, so that an apostrophe is an ordinary letter.
Scanned scan(std::string_view text) {
  text = trim(text);
  Scanned scanned;
  char quote = '\0';
  bool after_quote = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (quote == '\0' && starts_comment(text, i, after_quote)) {
      scanned.comment = text.substr(i);
      scanned.comment_is_apart = i == 0 || is_blank(text[i - 1]);
      break;
    }
    after_quote = quote != '\0' && text[i] == quote;
    if (after_quote) {
      quote = '\0';
    } else if (quote == '\0' && is_one_of(text[i], "\"'") &&
               (i == 0 || is_one_of(text[i - 1], " \t\n,;|[({"))) {
      quote = text[i];
    } else {
      scanned.text += text[i];
      scanned.quoted.push_back(quote != '\0');
    }
  }
  if (quote != '\0') throw std::invalid_argument("a quote is not closed");
  while (!scanned.text.empty() && is_blank(scanned.text.back()) && !scanned.quoted.back()) {
    scanned.text.pop_back();
    scanned.quoted.pop_back();
  }
  return scanned;
}

/// `a ; the pods` has a comment. `a; b` and `a ; b` may as well be lists.
void refuse_doubtful_comment(const Scanned& scanned) {
  std::string_view rest = scanned.comment;
  if (scanned.text.empty() || !strip_prefix(rest, ";") || trim(rest).empty()) return;
  if (scanned.comment_is_apart && contains(trim(rest), " ") && !contains(rest, ";")) return;
  throw std::invalid_argument("expected commas between entries, or # before a comment");
}

/// Takes `/sys/fs/cgroup` off a path, and with it the folder of a v1 or hybrid hierarchy.
std::string_view below_mount(std::string_view entry) {
  constexpr auto kHierarchies = std::to_array<std::string_view>(
      {"unified", "systemd", "cpu", "cpuacct", "cpuset", "memory", "devices", "freezer", "pids",
       "blkio", "hugetlb", "net_cls", "net_prio", "perf_event", "rdma", "misc"});
  const std::size_t mount = entry.find(kCgroupMount.substr(1));
  if (mount == std::string_view::npos) return entry;
  entry.remove_prefix(mount + kCgroupMount.size() - 1);
  std::string_view rest = entry;
  if (strip_prefix(rest, "/")) {
    const std::string_view folder = take_until(rest, '/');
    if (std::ranges::count(kHierarchies, folder) > 0) entry.remove_prefix(folder.size() + 1);
  }
  strip_suffix(entry, "/");
  return entry;
}

}  // namespace

std::string parse_value(std::string_view text) {
  return scan(text).text;
}

std::vector<std::string> parse_list(std::string_view text) {
  Scanned scanned = scan(text);
  refuse_doubtful_comment(scanned);
  std::string& plain = scanned.text;
  for (const std::string_view pair : {"[]", "()", "{}"}) {
    if (!plain.starts_with(pair.front())) continue;
    if (!plain.ends_with(pair.back())) {
      throw std::invalid_argument(std::string("expected ") + pair.back() + " on the same line");
    }
    plain.front() = plain.back() = ' ';
  }
  const bool has_commas = contains(plain, ",");
  for (std::size_t i = 0; i < plain.size(); ++i) {
    const bool beside_quote =
        (i > 0 && scanned.quoted[i - 1]) || (i + 1 < plain.size() && scanned.quoted[i + 1]);
    const bool parts = is_blank(plain[i]) && !scanned.quoted[i] && (!has_commas || beside_quote);
    if (parts || is_one_of(plain[i], ";|\n")) plain[i] = ',';
  }
  std::vector<std::string> entries;
  for (const std::string_view entry : split(plain, ',')) {
    if (!trim(entry).empty()) entries.emplace_back(trim(entry));
  }
  return entries;
}

std::vector<std::string> parse_cgroup_list(std::string_view text) {
  // The commas in these mounts' names separate no entries.
  std::string list(text);
  for (const std::string_view shared : {"/cpu,cpuacct", "/cpuacct,cpu", "/net_cls,net_prio"}) {
    const std::string mount = std::string(kCgroupMount).append(shared);
    const std::size_t comma = mount.find(',');
    for (auto at = list.find(mount); at != std::string::npos; at = list.find(mount, at)) {
      list.erase(at + comma, mount.size() - comma);
    }
  }
  std::vector<std::string> parts;
  for (const std::string& entry : parse_list(list)) {
    // Any part of a path matches, so a wildcard at either end adds nothing.
    std::string_view part = below_mount(entry);
    while (strip_prefix(part, ".*") || strip_prefix(part, "*") || strip_suffix(part, ".*") ||
           strip_suffix(part, "*")) {
    }
    if (part.find_first_of("*?^$[]\"") != std::string_view::npos) {
      throw std::invalid_argument("expected plain parts of cgroup paths, with * only at an end");
    }
    if (contains(part, "#") || contains(part, "//")) {
      throw std::invalid_argument("expected a space before the comment");
    }
    parts.emplace_back(part.empty() ? "/" : part);
  }
  return parts;
}

}  // namespace gputally
