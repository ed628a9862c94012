-- `team init` adds up every day again afterwards.
ALTER TABLE team.daily_sums ADD total_cost_usd double precision, ADD unpriced_unlogged_tokens bigint;
ALTER TABLE team.daily_model_sums ADD total_cost_usd double precision, ADD unpriced_unlogged_tokens bigint;
