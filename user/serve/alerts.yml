# SPDX-License-Identifier: GPL-2.0-only
# Prometheus rules for memhop serve. The thresholds are starting points.
groups:
  - name: memhop
    rules:
      # Machines that sample load latency have tagged loads instead, which give the same share.
      - record: memory:memhop_loads:rate5m
        expr: >-
          sum without (cpu_node, page_node)
          (rate(memhop_dram_loads_total[5m]) or rate(memhop_tagged_loads_total[5m]))
      - record: instance:memhop_remote:ratio5m
        expr: >-
          sum without (memory) (memory:memhop_loads:rate5m{memory="remote"})
          / sum without (memory) (memory:memhop_loads:rate5m{memory!="unknown"})

      - alert: MemhopRemoteShareHigh
        # A machine that is nearly idle has a share too, but no measurable cost.
        expr: >-
          instance:memhop_remote:ratio5m > 0.3
          and sum without (fate) (rate(memhop_records_total{fate="delivered"}[5m])) > 100
          unless sum without (cpu_node, page_node, memory) (rate(memhop_dram_loads_total[5m])) < 1e6
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the DRAM loads on {{ $labels.instance }} are remote"
          description: "'memhop top' there shows the processes, and 'memhop advise' what should move."

      - alert: MemhopLosingSamples
        expr: >-
          sum without (fate) (rate(memhop_records_total{fate=~"lost_.*"}[5m]))
          / sum without (fate) (rate(memhop_records_total{fate!="filtered"}[5m])) > 0.02
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "memhop on {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its samples"
          description: "Its estimates are low by the same share. memhop_records_total says where they are lost."

      - alert: MemhopCountersTaken
        expr: memhop_cpus{slice="lost"} > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} CPUs of {{ $labels.instance }} are not being sampled"
          description: "Another tool has pinned the counters. Sampling resumes when it ends."

      - alert: MemhopOverBudget
        expr: >-
          rate(memhop_sampling_cost_seconds_total[5m])
          > 1.2 * memhop_budget_ratio * sum without (slice) (memhop_cpus)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Sampling on {{ $labels.instance }} costs more than its budget"
          description: "The cost of its probes or of the service alone exceeds --budget. Raise that, or stop the service."

      - alert: MemhopNotKeeping
        expr: increase(memhop_keep_failures_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "memhop on {{ $labels.instance }} cannot keep its recordings"
          description: "The service's log has the cause, which is often a full disk."

      - alert: MemhopGone
        expr: >-
          group by (job, instance) (max_over_time(memhop_info[1h]))
          unless group by (job, instance) (memhop_info)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "memhop on {{ $labels.instance }} has stopped reporting"
          description: "See 'systemctl status memhop' and 'memhop doctor' there."
