"""What every kind of model shares: the contract, the registry, the solver and saved files."""
