# Random weights, small enough for tests.
tiny:
  synthetic:
    layers: 2
    embedding: 128
    feed_forward: 256
    heads: 2
    kv_heads: 2
    vocabulary: 512
    tied_embeddings: true
    quantisation: q4_0
