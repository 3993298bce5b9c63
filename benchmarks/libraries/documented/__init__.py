"""A file for each library, with programs of the kinds that its documentation shows."""
