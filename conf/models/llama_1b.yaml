# Random weights in the shape of Llama 3.2 1B.
llama_1b:
  synthetic:
    layers: 16
    embedding: 2048
    feed_forward: 8192
    heads: 32
    kv_heads: 8
    vocabulary: 128256
    tied_embeddings: true
    quantisation: q4_0
