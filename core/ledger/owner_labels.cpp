#include "core/ledger/owner_labels.hpp"

#include <algorithm>
#include <tuple>

#include "core/support/text.hpp"

namespace gputally {

void assign_labels(std::vector<LabelRequest> requests, std::unordered_set<std::string_view> taken) {
  std::ranges::sort(requests, {}, [](const LabelRequest& request) {
    const Owner& owner = *request.owner;
    return std::tuple(!owner.maker.empty(), owner.kind == "program", !request.is_live,
                      request.label->empty(), request.arrival);
  });
  for (const LabelRequest& request : requests) {
    const Owner& owner = *request.owner;
    std::string& label = *request.label;
    if (label.empty()) label = owner.name;
    if (taken.contains(label) && !owner.maker.empty()) label = owner.maker + '/' + owner.name;
    for (std::uint64_t mark = stable_hash(owner.key()); taken.contains(label); ++mark) {
      label = owner.name + '~' + hex(mark & 0xFFFFFFU, 6);
    }
    taken.insert(label);
  }
}

}  // namespace gputally
