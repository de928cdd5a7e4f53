-- A problem after one generation: ids of survivors and newborn, and the standings that parents were drawn by.
SELECT experiment, problem_id, round, generation, state, suspended_by, members, born, standings
FROM stored.populations
