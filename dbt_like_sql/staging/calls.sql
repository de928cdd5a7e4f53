-- One attempt at a model call, failed ones too. Usage and cost are null where they are unknown.
SELECT
    call_id, model, purpose, prompt_tokens, completion_tokens, cost, outcome, detail,
    experiment, problem_id, round, generation, attempt, model_name, revision, reported_model, endpoint,
    messages, prefix, reasoning, content, temperature, top_p, max_tokens, seconds, "at", run_id
FROM stored.journal
WHERE kind = 'call'
