-- An experiment's length bounds. Ones that are not frozen hold only for the problems of a trial.
SELECT experiment, shortest, longest, tokenizer, chains, frozen
FROM stored.calibration
