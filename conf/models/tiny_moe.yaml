# A mixture of experts with random weights, small enough for tests.
tiny_moe:
  synthetic:
    layers: 2
    embedding: 128
    feed_forward: 256
    heads: 2
    kv_heads: 2
    vocabulary: 512
    tied_embeddings: true
    quantisation: q4_0
    experts: 8
    experts_used: 2
