"""The user's documents: reading and searching them, tidying their tables, and writing edited texts back."""
