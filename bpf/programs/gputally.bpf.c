// SPDX-License-Identifier: MIT OR GPL-2.0-only
// All of the programs, as one object, so that they share their maps.

#include "devices.h"
#include "iterators.h"
#include "lifetime.h"
#include "requests.h"
#include "scheduler.h"
#include "syscalls.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
