-- The chain now chosen for a solved problem.
SELECT
    experiment, sample_id, candidate_id, problem_id, round, generation, operator, fitness,
    question, reasoning, answer, response, prompt, model, shard
FROM stored.samples
