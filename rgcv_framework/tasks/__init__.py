"""The jobs that users ask for. Each checks its input, and hands a problem to the engine."""
