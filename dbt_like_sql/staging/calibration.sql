-- An experiment's length bounds. Ones that are not frozen hold only for the few problems that they rest on.
SELECT experiment, shortest, longest, tokenizer, chains, frozen
FROM stored.calibration
