-- A problem's background facts, and those withheld for giving its answer away.
SELECT experiment, problem_id, facts, withheld, call_ids
FROM stored.knowledge
