"""All the statistics, written once on top of the terms that an evaluator computes."""
