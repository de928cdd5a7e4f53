-- How many problems have a correct chain after each generation, and how fit their best ones are.
WITH best AS (
    SELECT member.experiment, member.generation, member.problem_id, max(candidates.fitness) AS fitness
    FROM (SELECT experiment, generation, problem_id, unnest(members) AS candidate_id FROM populations) AS member
    JOIN candidates USING (candidate_id)
    WHERE candidates.status = 'correct'
    GROUP BY ALL
)
SELECT
    experiment, generation,
    count(*) AS problems,
    count(best.fitness) AS solved,
    sum(len(born))::BIGINT AS new_chains,
    round(avg(best.fitness), 4) AS mean_best_fitness
FROM populations
LEFT JOIN best USING (experiment, generation, problem_id)
GROUP BY ALL
ORDER BY experiment, generation
