"""How the default detector does on attacks, real and simulated, beside two baselines."""
