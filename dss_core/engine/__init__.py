"""Keys, shards, the store and jobs. Nothing here knows any stage or data set by name."""
