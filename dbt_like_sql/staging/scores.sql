-- A student's figure on held-out problems, with its 95% interval. The base model has no adapter_id.
SELECT experiment, student, adapter_id, benchmark, metric, value, n, ci_low, ci_high
FROM stored.scores
