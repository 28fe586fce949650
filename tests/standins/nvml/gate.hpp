#pragma once

#include <functional>
#include <string>

#include "scenario.hpp"

// Every call passes through here, where it is logged, held up, crashed or refused as the scenario
// says, before it is answered.

namespace gputally::standin {

constexpr unsigned kMostInstances = 7;

/// Slot 0 is the GPU itself, and the others are its MIG instances.
nvml::Device handle_of(std::size_t index, std::size_t slot = 0);
std::size_t index_of(nvml::Device device);
/// Null if the scenario has no such GPU or instance.
const Gpu* find_gpu(const Scenario& scenario, nvml::Device device);

/// Counts initialisations, as NVML does, and holds a file open while there are any.
nvml::Code initialise();
nvml::Code shut_down();

/// Answers a call that concerns no one GPU, unlogged. Only faults that name the call reach it.
nvml::Code on_library(const std::string& call,
                      const std::function<nvml::Code(const Scenario&)>& answer);

/// Answers a call about one GPU or MIG instance.
nvml::Code on_device(nvml::Device device, const std::string& call,
                     const std::function<nvml::Code(const Scenario&, const Gpu&)>& answer);

}  // namespace gputally::standin
