#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gputally {

/// Expands one of Slurm's lists, such as `gpu[01-03,07],head`, to at most 65,536 names.
std::vector<std::string> expand_slurm_list(std::string_view list);

/// The GPU at each position of one node's GRES list, as ids for `find_grant`, from lines such as
/// `NodeName=gpu[1-4] Name=gpu File=/dev/nvidia[0-3]`. It is empty where the order is PCI's.
/// `mig_minors` is the text of /proc/driver/nvidia-caps/mig-minors, as in `gpu0/gi1/access 12`.
std::vector<std::string> parse_gres_conf(std::string_view text, std::string_view node,
                                         std::string_view mig_minors);

}  // namespace gputally
