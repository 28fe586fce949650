#pragma once

namespace gputally::bpf {

/// Which of the hooks that only some kernels have this one offers. One program that the kernel
/// refuses fails the whole object, so this is found out before it is loaded.
struct KernelHooks {
  bool fentry = false;
  bool kprobes = false;
  bool socket_tracepoints = false;
  bool compat_ioctl = false;    ///< 32-bit ioctls pass a function of their own.
  bool stale_pointers = false;  ///< A map may keep pointers to what may be gone.
  bool sendpage = false;        ///< `sendfile` passes a function of its own.
};

KernelHooks probe_kernel_hooks();

}  // namespace gputally::bpf
