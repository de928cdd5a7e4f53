-- Every candidate ever made, with its latest verdict. It is superseded once a redo or an edit has replaced it.
SELECT
    made.experiment, made.candidate_id, made.problem_id, made.round, made.generation, made.operator, made.model,
    verdict.status, verdict.fitness, verdict.reason, verdict.answer,
    verdict.exact_match, verdict.length_score, verdict.knowledge_score, verdict.tokens, verdict.scorer,
    made.strategy, made.model_name, made.reasoning, made.response, made.notes,
    made.call_ids, verdict.judge_call_ids, made.problem_version, made.shard, made.slot, made.run_id, made.written_at,
    made.candidate_id NOT IN (SELECT unnest(born) FROM stored.populations) AS superseded
FROM stored.candidates AS made
LEFT JOIN (
    SELECT * FROM stored.verdicts
    QUALIFY row_number() OVER (PARTITION BY shard, candidate_id ORDER BY sequence DESC) = 1
) AS verdict USING (shard, candidate_id)
-- Under a renamed dataset, a problem can fall in another shard and be stored there too.
QUALIFY row_number() OVER (PARTITION BY made.candidate_id ORDER BY made.written_at DESC) = 1
