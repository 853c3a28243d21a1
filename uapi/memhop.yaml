# SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note
# For the kernel's YNL tools. docs/protocol.md explains it; a test compares it with uapi/memhop.h.

name: memhop
protocol: genetlink-legacy
version: 1
uapi-header: memhop.h
doc: |
  Samples of memory accesses. Each socket that starts or joins the session gets a
  stream of its own. Every request needs CAP_PERFMON.

definitions:
  -
    name: end
    type: enum
    value-start: 1
    entries: [ stopped, unloaded ]
  -
    name: inherit
    type: enum
    entries: [ later, tree, none ]
  -
    name: charge
    type: enum
    entries: [ none, session, process ]
  -
    name: record-type
    type: enum
    name-prefix: memhop-record-
    value-start: 1
    entries: [ sample, task, run, mapping ]
  -
    name: mapping-kind
    type: enum
    name-prefix: memhop-mapping-
    entries: [ anonymous, heap, stack, file, tmpfs, hugetlb, vdso, special, cgroup ]
  -
    name: mapping-flags
    type: flags
    name-prefix: memhop-mapping-
    entries: [ read, write, exec, shared, bss, unmounted, named, forked ]
  -
    name: delivery
    type: enum
    entries: [ batch, requested, nohz-full, hybrid, kernel, format, geometry, no-hook, ds-cached ]
  -
    name: slice-state
    type: enum
    name-prefix: memhop-slice-
    entries: [ held, lost, offline ]
  -
    name: sample
    type: struct
    doc: One access.
    members:
      - { name: type, type: u8, enum: record-type }
      - { name: size, type: u8, doc: Of this record in bytes. }
      - { name: event, type: u8, doc: Which of the session's events fired. }
      - { name: page-shift, type: u8, doc: 0 if the page is unknown. }
      - { name: cpu, type: u16 }
      - { name: cpu-node, type: s16 }
      - { name: time, type: u64, doc: CLOCK_MONOTONIC in ns. }
      - { name: ip, type: u64 }
      - { name: addr, type: u64 }
      - { name: phys, type: u64 }
      - { name: source, type: u64, doc: The hardware's data source word. }
      - { name: pid, type: u32 }
      - { name: tid, type: u32 }
      - { name: period, type: u32, doc: The number of events that it represents. }
      - { name: page-node, type: s16, doc: -1 if the page is unknown. }
      - { name: latency, type: u16, doc: In cycles; 0 if the event has none. }
  -
    name: task
    type: struct
    doc: The thread of a CPU's samples, until the CPU's next task record.
    members:
      - { name: type, type: u8, enum: record-type }
      - { name: size, type: u8 }
      - { name: cpu, type: u16 }
      - { name: reserved, type: u32 }
      - { name: pid, type: u32 }
      - { name: tid, type: u32 }
      - { name: start-time, type: u64, doc: Of the process. }
      - { name: cgroup, type: u64 }
      - { name: process, type: binary, len: 16, doc: A name up to the first NUL. }
      - { name: thread, type: binary, len: 16 }
  -
    name: header
    type: struct
    doc: The start of a run or a mapping.
    members:
      - { name: type, type: u8, enum: record-type }
      - { name: size, type: u8, doc: Of the structure. }
      - { name: tail-size, type: u16, doc: The bytes that follow the structure. }
  -
    name: run
    type: struct
    doc: Consecutive samples of a CPU's task. The tail is an array of rows.
    members:
      - { name: header, type: binary, len: 4, doc: The header structure. }
      - { name: has-same-mappings, type: u32, doc: 1 if all rows have equal indices. }
      - { name: time, type: u64, doc: To which the first row's delta is added. }
      - { name: perf-source, type: u64, doc: Nonzero if perf has decoded the data source. }
  -
    name: row
    type: struct
    doc: One access of a run.
    members:
      - { name: ip, type: u64 }
      - { name: addr, type: u64 }
      - { name: page, type: u64, doc: "The frame, both nodes and the page size." }
      - { name: time-delta, type: u32, doc: In ns since the previous row. }
      - { name: period, type: u32 }
      - { name: source, type: u32, doc: "With mappings: the data's index, and the code's << 16." }
      - { name: latency, type: u16 }
      - { name: source-code, type: u8, doc: The low byte of the data source word. }
      - { name: event, type: u8 }
  -
    name: mapping
    type: struct
    doc: Replaces an entry of a CPU's mapping table. The tail is its path.
    members:
      - { name: header, type: binary, len: 4, doc: The header structure. }
      - { name: index, type: u16 }
      - { name: kind, type: u8, enum: mapping-kind }
      - { name: flags, type: u8, enum: mapping-flags }
      - { name: pid, type: u32 }
      - { name: device, type: u32 }
      - { name: start, type: u64 }
      - { name: end, type: u64 }
      - { name: offset, type: u64 }
      - { name: inode, type: u64 }
      - { name: image-base, type: u64 }
      - { name: mount-id, type: u64 }
      - { name: file-id, type: u64 }
      - { name: data-pages, type: u32 }
      - { name: mount-root-size, type: u16 }
      - { name: is-on-root-mount, type: u8 }
      - { name: build-id-size, type: u8 }
      - { name: build-id, type: binary, len: 20 }
      - { name: reserved, type: u32 }
  -
    name: cpu-state
    type: struct
    doc: One CPU's statistics. The members after the period are the header's counts.
    members:
      - { name: cpu, type: u16 }
      - { name: delivery, type: u8, enum: delivery }
      - { name: slice, type: u8, enum: slice-state }
      - { name: period, type: u32 }
      - { name: delivered, type: u64 }
      - { name: filtered, type: u64 }
      - { name: lost-ring, type: u64 }
      - { name: lost-ambiguous, type: u64 }
      - { name: lost-slice, type: u64 }
      - { name: buffer-full, type: u64 }
      - { name: slice-losses, type: u64 }
      - { name: interrupted, type: u64 }
      - { name: braked, type: u64 }
      - { name: throttles, type: u64 }
      - { name: rivals, type: u64 }
      - { name: cost-ns, type: u64 }
      - { name: lapses, type: u64 }

attribute-sets:
  -
    name: memhop
    name-prefix: memhop-a-
    attributes:
      - { name: pad, type: pad }
      - { name: period, type: u32, doc: Events for each sample. }
      - { name: rate, type: u32, doc: Samples a second on each CPU. }
      - { name: budget, type: u32, doc: Millionths of each CPU. }
      - { name: event, type: nest, nested-attributes: event, multi-attr: true }
      - { name: pid, type: u32, multi-attr: true }
      - { name: cpus, type: binary, doc: A bitmap with CPU n at bit n % 8 of byte n / 8. }
      - { name: cgroup, type: u64, doc: The id of a version 2 cgroup. }
      - { name: ring, type: u32, doc: Records that a CPU can hold; a power of two. }
      - { name: interrupt, type: flag, doc: One interrupt for each sample. }
      - { name: kernel, type: flag, doc: Accesses in kernel mode too. }
      -
        name: records
        type: binary
        doc: |
          Samples and tasks back to back. Each starts with its type and its size.
          Advance by that size, and skip unknown types. Runs and mappings also have a tail.
      - { name: state, type: binary, struct: cpu-state }
      - { name: time, type: u64, doc: Samples older than this have all been sent. }
      - { name: end, type: u32, enum: end }
      - { name: inherit, type: u32, enum: inherit, doc: Which descendants of the pids are sampled. }
      - { name: rows, type: flag, doc: Runs of rows instead of samples. }
      - { name: mappings, type: flag, doc: Runs whose rows have the indices of their mappings. }
      - { name: coalesce, type: flag, doc: Rounds may be a second apart at a low rate. }
      - { name: charge, type: u32, enum: charge, doc: The reader's CPU time to charge. }
      - { name: cpu, type: u32, doc: The CPU of the records. Only with rows or mappings. }
  -
    name: event
    name-prefix: memhop-a-event-
    attributes:
      - { name: config, type: u64, doc: The raw config of perf_event_attr. }
      - { name: config1, type: u64 }
      - { name: counters, type: u32, doc: A mask of the counters that support the event. }
      - { name: latency-shift, type: u32 }
      - { name: aux, type: flag, doc: It must be scheduled but yields no samples. }
      - { name: optional, type: flag, doc: The other events continue if it is descheduled. }

operations:
  name-prefix: memhop-cmd-
  list:
    -
      name: start
      doc: Start the session, or join it if it samples the same events.
      attribute-set: memhop
      do:
        request:
          attributes: [ event, period, rate, budget, pid, cpus, cgroup, ring, interrupt, kernel,
                        inherit, rows, mappings, coalesce, charge ]
    -
      name: tune
      doc: Change the running session, from any socket.
      attribute-set: memhop
      do:
        request:
          attributes: [ period, rate, budget ]
    -
      name: stop
      doc: Leave the session. The rest of the stream precedes the ack.
      attribute-set: memhop
      do:
        request:
          attributes: []
    -
      name: records
      doc: The records and state of one CPU.
      attribute-set: memhop
      event:
        attributes: [ cpu, records, state ]
    -
      name: round
      doc: Every CPU's queue has been flushed.
      attribute-set: memhop
      event:
        attributes: [ time ]
    -
      name: end
      doc: The last message.
      attribute-set: memhop
      event:
        attributes: [ end ]
    -
      name: get
      doc: The current tuning, and the pid of each reader.
      attribute-set: memhop
      do:
        request:
          attributes: []
        reply:
          attributes: [ period, rate, budget, pid ]
