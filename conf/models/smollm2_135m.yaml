# Random weights in the shape of SmolLM2-135M.
smollm2_135m:
  synthetic:
    layers: 30
    embedding: 576
    feed_forward: 1536
    heads: 9
    kv_heads: 3
    vocabulary: 49152
    tied_embeddings: true
    quantisation: q4_0
