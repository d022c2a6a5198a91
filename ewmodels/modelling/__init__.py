"""Holds what the model kinds share: the registry, training, the gate, backtests and cards."""
