"""Facts: claims about entities, and the timeline that follows from them."""
