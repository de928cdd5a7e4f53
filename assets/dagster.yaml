# Written once by cotevo. Your changes are kept.
telemetry:
  enabled: false
nux:
  enabled: false

# Two shard runs overlap, so that teachers stay busy while one of them finishes.
concurrency:
  runs:
    max_concurrent_runs: 2

python_logs:
  python_log_level: INFO

run_monitoring:
  enabled: true

# Progress goes to each run's event log, so that a terminal keeps its progress bars.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
