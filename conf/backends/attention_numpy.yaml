# NumPy on a float32 copy of the cache.
attention_numpy:
  runner: python
  workload: decode_attention
  layout: float32_cache
  function: [score, softmax, value]
