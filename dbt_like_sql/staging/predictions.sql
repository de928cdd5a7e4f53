-- A student's answer to one held-out problem. Its reply is in calls.
SELECT experiment, student, adapter_id, benchmark, problem_id, answer, correct, outcome, call_id
FROM stored.predictions
