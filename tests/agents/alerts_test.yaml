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
