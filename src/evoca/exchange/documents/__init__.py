"""A knowledge base that is kept current from files, which are only ever read."""
