-- A student's current adapter, and the samples that it saw.
SELECT
    experiment, student, adapter_id, base_model, folder, sample_ids, too_long,
    steps, supervised_tokens, first_loss, final_loss, run_id
FROM stored.adapters
