"""The roles, their prompts, the checks on their work, and the models behind them."""
