"""The backtest harness that both models use: pandas and numpy, no Spark."""
