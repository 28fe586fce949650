#include "bpf/kernel_hooks.hpp"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include <array>
#include <memory>

#include "core/support/descriptor.hpp"

namespace gputally::bpf {
namespace {

/// Some kernels refuse to load an fentry program, and others only to attach it.
bool attaches_fentry(int function) {
  const std::array<bpf_insn, 2> return_0{
      {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}}};
  bpf_prog_load_opts options{.sz = sizeof options, .expected_attach_type = BPF_TRACE_FENTRY};
  options.attach_btf_id = static_cast<__u32>(function);
  const Descriptor program(bpf_prog_load(BPF_PROG_TYPE_TRACING, "gt_probe", "Dual MIT/GPL",
                                         return_0.data(), return_0.size(), &options));
  return program && Descriptor(bpf_raw_tracepoint_open(nullptr, program.get()));
}

}  // namespace

KernelHooks probe_kernel_hooks() {
  const std::unique_ptr<btf, decltype(&btf__free)> types(btf__load_vmlinux_btf(), btf__free);
  if (!types) return {};
  const auto function = [&](const char* name) {
    return btf__find_by_name_kind(types.get(), name, BTF_KIND_FUNC);
  };
  const int ioctl = function("security_file_ioctl");
  return {.fentry = ioctl > 0 && attaches_fentry(ioctl),
          // Without this file libbpf would make kprobes in tracefs, where they outlive a crash.
          .kprobes = ::access("/sys/bus/event_source/devices/kprobe/type", R_OK) == 0,
          .socket_tracepoints = btf__find_by_name_kind(types.get(), "btf_trace_sock_send_length",
                                                       BTF_KIND_TYPEDEF) > 0,
          .compat_ioctl = function("security_file_ioctl_compat") > 0,
          // This function came in Linux 6.4, as did the name of such pointers.
          .stale_pointers = function("bpf_iter_num_new") > 0,
          .sendpage = function("tcp_sendpage") > 0};
}

}  // namespace gputally::bpf
