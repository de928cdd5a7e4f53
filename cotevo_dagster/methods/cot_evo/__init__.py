"""CoT-Evo: chains of thought, evolved by selection, recombination and mutation."""
