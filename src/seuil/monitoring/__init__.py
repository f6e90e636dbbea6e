"""A threshold over time: periods, the backtest, and the monitor with its alarms."""
