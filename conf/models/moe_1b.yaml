# A mixture of experts with random weights: 1.3 billion parameters, of which a token uses 0.4.
moe_1b:
  synthetic:
    layers: 24
    embedding: 1024
    feed_forward: 512
    heads: 16
    kv_heads: 8
    vocabulary: 49152
    tied_embeddings: true
    quantisation: q4_0
    experts: 32
    experts_used: 8
