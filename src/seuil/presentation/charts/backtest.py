"""Moved to `periods`."""

from seuil.presentation.charts.periods import backtest_charts as backtest_charts
