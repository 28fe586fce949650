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
      - alert: GpuAllocatedUnopened
        expr: gputally_owner_gpu_tenure_unopened == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.owner }} was given {{ $labels.gpu }} on {{ $labels.host }} and does not open it"
      - alert: GpuLeftover
        expr: gputally_owner_gpu_tenure_leftover == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.owner }} has ended and still holds {{ $labels.gpu }} on {{ $labels.host }}"
      - alert: GpuSpinning
        expr: gputally_owner_gpu_spinning_seconds >= 600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.owner }} keeps {{ $labels.gpu }} on {{ $labels.host }} full and does nothing"
      # An owner that does no work at all is left to GpuHeldIdle.
      - alert: GpuLowUse
        expr: >-
          rate(gputally_owner_gpu_wasted_seconds_total[1h]) > 9 * rate(gputally_owner_gpu_used_seconds_total[1h])
          and rate(gputally_owner_gpu_used_seconds_total[30m]) > 0
          unless gputally_owner_gpu_graphics_only == 1
        for: 2h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.owner }} uses under a tenth of its part of {{ $labels.gpu }} on {{ $labels.host }}"
      - alert: GpuProcessIdle
        expr: >-
          gputally_process_gpu_idle_seconds > 1800
          and gputally_process_gpu_memory_dedicated_bytes >= 2^30
          and on (host, owner, gpu) gputally_owner_gpu_idle_seconds < 1800
        labels: {severity: info}
        annotations:
          summary: "PID {{ $labels.pid }} holds {{ $labels.gpu }} on {{ $labels.host }} idle while the rest of {{ $labels.owner }} works"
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
