# The instance of a cluster: copy it to DAGSTER_HOME on the daemon's and the webserver's machines.
telemetry:
  enabled: false
nux:
  enabled: false

storage:
  postgres:
    # Write it as postgresql+psycopg2://..., the driver that dagster-postgres installs.
    postgres_url:
      env: DAGSTER_DATABASE_URL

run_launcher:
  module: dagster_celery.launcher
  class: CeleryRunLauncher
  config:
    broker:
      env: CELERY_BROKER_URL
    backend:
      env: CELERY_RESULT_BACKEND

run_coordinator:
  module: dagster.core.run_coordinator
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 1
    # About as many as there are workers: a run that waits in Celery's queue is timed as if it were starting.
    max_concurrent_runs: 4

# Fails a run that a dying worker took and never started, so that the sensors launch another.
run_monitoring:
  enabled: true
  start_timeout_seconds: 120
  poll_interval_seconds: 15

sensors:
  use_threads: true
  num_workers: 3

# Workers share no disk, so their raw output could not be shown. The event log has all that the steps say.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
