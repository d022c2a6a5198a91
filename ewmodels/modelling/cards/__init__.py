"""Builds model cards, which are HTML pages that report a backtest."""
