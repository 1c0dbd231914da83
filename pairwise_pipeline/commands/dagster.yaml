telemetry:
  enabled: false
nux:
  enabled: false

# One slow provider must not hold up the other sensors.
sensors:
  use_threads: true
  num_workers: 3

# There is no limit for each study here: its ledger's lock keeps runs apart, the command line's too.
run_coordinator:
  module: dagster.core.run_coordinator
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 1

run_monitoring:
  enabled: true

retention:
  sensor:
    purge_after_days:
      skipped: 1
