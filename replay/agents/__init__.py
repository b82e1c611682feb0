"""The agents that trials run: a model in a loop, and two baselines."""
