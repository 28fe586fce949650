# For promtool: each rule of examples/alerts/prometheus.yaml fires for one series and not its twin.
rule_files: [../../examples/alerts/prometheus.yaml]
tests:
  - interval: 1m
    input_series:
      - series: gputally_owner_gpu_notable_idle_seconds{host="h",owner="idler",gpu="A"}
        values: 0+60x40
      - series: gputally_owner_gpu_notable_idle_seconds{host="h",owner="bursts",gpu="A"}
        values: 0+60x19 0+60x20
      - series: gputally_owner_cpu_starved{host="h",owner="starved"}
        values: 0x19 1+0x20
      - series: gputally_owner_cpu_starved{host="h",owner="hiccup"}
        values: 0x36 1 1 0 0
      - series: gputally_device_up{host="h",gpu="A"}
        values: 1+0x40
      - series: gputally_device_up{host="h",gpu="B"}
        values: 1+0x35 0x4
      - series: gputally_device_gpu_fault_xids_total{host="h",gpu="A"}
        values: 0x35 1+0x4
      - series: gputally_device_gpu_fault_xids_total{host="h",gpu="B"}
        values: 3+0x40
      - series: gputally_source_status_stalled{host="h",source="nvml"}
        values: 0x35 1+0x4
      - series: gputally_source_status_stalled{host="h",source="drm"}
        values: 0x39 1
      - series: gputally_device_needs_reset{host="h",gpu="A"}
        values: 0x35 1+0x4
      - series: gputally_device_needs_reset{host="h",gpu="B"}
        values: 0+0x40
      - series: gputally_source_status_failed{host="h",source="bpf"}
        values: 0+0x40
      - series: gputally_source_status_denied{host="h",source="bpf"}
        values: 1+0x40
      - series: gputally_source_status_failed{host="h",source="nvml"}
        values: 0x38 1 1
      - series: gputally_source_status_denied{host="h",source="nvml"}
        values: 0+0x40
    alert_rule_test:
      - {eval_time: 30m, alertname: GpuHeldIdle, exp_alerts: []}
      - eval_time: 40m
        alertname: GpuHeldIdle
        exp_alerts:
          - exp_labels: {severity: warning, host: h, owner: idler, gpu: A}
            exp_annotations: {summary: idler has held A on h idle for 40m 0s}
      - eval_time: 40m
        alertname: GpuJobStarved
        exp_alerts:
          - exp_labels: {severity: warning, host: h, owner: starved}
            exp_annotations: {summary: starved on h waits for CPU and uses little of its GPU}
      - eval_time: 40m
        alertname: GpuDown
        exp_alerts:
          - exp_labels: {severity: critical, host: h, gpu: B}
            exp_annotations: {summary: The driver has lost B on h}
      - eval_time: 40m
        alertname: GpuXid
        exp_alerts:
          - exp_labels: {severity: warning, host: h, gpu: A}
            exp_annotations: {summary: A on h has logged an XID error}
      - eval_time: 40m
        alertname: GputallySourceStalled
        exp_alerts:
          - exp_labels: {severity: warning, host: h, source: nvml}
            exp_annotations: {summary: nvml on h does not answer; run gputally doctor}
      - eval_time: 40m
        alertname: GpuNeedsReset
        exp_alerts:
          - exp_labels: {severity: warning, host: h, gpu: A}
            exp_annotations: {summary: The driver advises a reset of A on h}
      - eval_time: 40m
        alertname: GputallySourceFailed
        exp_alerts:
          - exp_labels: {severity: warning, host: h, source: bpf}
            exp_annotations: {summary: bpf on h fails or is refused; run gputally doctor}
  - interval: 1m
    input_series:
      - series: gputally_owner_gpu_tenure_unopened{host="h",owner="shell",gpu="A"}
        values: 1+0x180
      - series: gputally_owner_gpu_tenure_unopened{host="h",owner="loading",gpu="A"}
        values: 0x160 1+0x19
      - series: gputally_owner_gpu_tenure_leftover{host="h",owner="ended",gpu="A"}
        values: 0x170 1+0x9
      - series: gputally_owner_gpu_tenure_leftover{host="h",owner="ending",gpu="A"}
        values: 0x178 1 1
      - series: gputally_owner_gpu_spinning_seconds{host="h",owner="hung",gpu="A"}
        values: 0x170 300+60x9
      - series: gputally_owner_gpu_spinning_seconds{host="h",owner="barrier",gpu="A"}
        values: 0x178 300 360
      - series: gputally_owner_gpu_used_seconds_total{host="h",owner="low",gpu="A"}
        values: 0+3x180
      - series: gputally_owner_gpu_wasted_seconds_total{host="h",owner="low",gpu="A"}
        values: 0+57x180
      - series: gputally_owner_gpu_used_seconds_total{host="h",owner="fair",gpu="A"}
        values: 0+12x180
      - series: gputally_owner_gpu_wasted_seconds_total{host="h",owner="fair",gpu="A"}
        values: 0+48x180
      - series: gputally_owner_gpu_used_seconds_total{host="h",owner="idler",gpu="A"}
        values: 0+0x180
      - series: gputally_owner_gpu_wasted_seconds_total{host="h",owner="idler",gpu="A"}
        values: 0+60x180
      - series: gputally_owner_gpu_used_seconds_total{host="h",owner="display",gpu="A"}
        values: 0+3x180
      - series: gputally_owner_gpu_wasted_seconds_total{host="h",owner="display",gpu="A"}
        values: 0+57x180
      - series: gputally_owner_gpu_graphics_only{host="h",owner="display",gpu="A"}
        values: 1+0x180
      - series: gputally_owner_gpu_idle_seconds{host="h",owner="fair",gpu="A"}
        values: 0+0x180
      - series: gputally_owner_gpu_idle_seconds{host="h",owner="idler",gpu="A"}
        values: 0+60x180
      - series: gputally_process_gpu_idle_seconds{host="h",owner="fair",gpu="A",pid="1"}
        values: 0+60x180
      - series: gputally_process_gpu_memory_dedicated_bytes{host="h",owner="fair",gpu="A",pid="1"}
        values: 2000000000+0x180
      - series: gputally_process_gpu_idle_seconds{host="h",owner="fair",gpu="A",pid="2"}
        values: 0+60x180
      - series: gputally_process_gpu_memory_dedicated_bytes{host="h",owner="fair",gpu="A",pid="2"}
        values: 500000000+0x180
      - series: gputally_process_gpu_idle_seconds{host="h",owner="idler",gpu="A",pid="3"}
        values: 0+60x180
      - series: gputally_process_gpu_memory_dedicated_bytes{host="h",owner="idler",gpu="A",pid="3"}
        values: 2000000000+0x180
    alert_rule_test:
      - eval_time: 3h
        alertname: GpuAllocatedUnopened
        exp_alerts:
          - exp_labels: {severity: warning, host: h, owner: shell, gpu: A}
            exp_annotations: {summary: shell was given A on h and does not open it}
      - eval_time: 3h
        alertname: GpuLeftover
        exp_alerts:
          - exp_labels: {severity: warning, host: h, owner: ended, gpu: A}
            exp_annotations: {summary: ended has ended and still holds A on h}
      - eval_time: 3h
        alertname: GpuSpinning
        exp_alerts:
          - exp_labels: {severity: warning, host: h, owner: hung, gpu: A}
            exp_annotations: {summary: hung keeps A on h full and does nothing}
      - eval_time: 3h
        alertname: GpuLowUse
        exp_alerts:
          - exp_labels: {severity: info, host: h, owner: low, gpu: A}
            exp_annotations: {summary: low uses under a tenth of its part of A on h}
      - eval_time: 3h
        alertname: GpuProcessIdle
        exp_alerts:
          - exp_labels: {severity: info, host: h, owner: fair, gpu: A, pid: "1"}
            exp_annotations: {summary: PID 1 holds A on h idle while the rest of fair works}
