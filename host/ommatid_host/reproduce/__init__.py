"""The paper's simulations and experiments, and the rival methods that they compare."""
