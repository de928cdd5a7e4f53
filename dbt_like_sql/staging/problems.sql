-- A problem as its file has it now.
SELECT dataset, problem_id, question, answer, choices, version, shard, file, "row"
FROM stored.problems
