-- A sample's place in training: the split is train, or removed with a reason.
SELECT experiment, sample_id, problem_id, split, reason, prompt, reasoning, response
FROM stored.training_set
