# Prometheus rules, for the series of Telegraf's prometheus_client output.
groups:
  - name: gputally
    rules:
      # The series is missing while use cannot be measured, which must not end the alert at once.
      - alert: GpuHeldIdle
        expr: last_over_time(gputally_owner_gpu_notable_idle_seconds[2m]) > 1800
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.owner }} has held {{ $labels.gpu }} on {{ $labels.host }} idle for
            {{ $value | humanizeDuration }}
      - alert: GpuJobStarved
        expr: avg_over_time(gputally_owner_cpu_starved[5m]) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.owner }} on {{ $labels.host }} waits for CPU and uses little of its GPU"
      - alert: GpuDown
        expr: gputally_device_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The driver has lost {{ $labels.gpu }} on {{ $labels.host }}"
      - alert: GpuNeedsReset
        expr: gputally_device_needs_reset == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The driver advises a reset of {{ $labels.gpu }} on {{ $labels.host }}"
      - alert: GpuXid
        expr: increase(gputally_device_gpu_fault_xids_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.gpu }} on {{ $labels.host }} has logged an XID error"
      - alert: GputallySourceStalled
        expr: gputally_source_status_stalled == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} on {{ $labels.host }} does not answer; run gputally doctor"
      - alert: GputallySourceFailed
        expr: gputally_source_status_failed + gputally_source_status_denied > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} on {{ $labels.host }} fails or is refused; run gputally doctor"
