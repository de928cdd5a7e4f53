-- A child and one of its parents, for every candidate. The role is target or provider.
SELECT DISTINCT child_id, parent.parent_id, parent.role, experiment, problem_id
FROM (SELECT candidate_id AS child_id, unnest(parents) AS parent, experiment, problem_id FROM stored.candidates)
