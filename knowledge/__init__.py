"""Documents in, passages out: readers, embeddings, the stores and search."""
