# Random weights in the shape of Llama 2 7B.
llama_7b:
  synthetic:
    layers: 32
    embedding: 4096
    feed_forward: 11008
    heads: 32
    kv_heads: 32
    vocabulary: 32000
    tied_embeddings: false
    quantisation: q4_0
