"""The suite: one module of grids for each family of ops."""
