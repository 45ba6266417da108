# Small cases of every workload, at the edges of blocks, tiles and work-groups.
gemv_one: {workload: gemv, n: 1, k: 1}
gemv_ragged: {workload: gemv, m: 3, n: 65, k: 95}
gemv_long: {workload: gemv, n: 63, k: 2081, symmetric: false}
gemv_tall: {workload: gemv, n: 1100, k: 70}
gemv_half: {workload: gemv, m: 2, n: 130, k: 33, dtype: float16}
gemv_half_zero_points: {workload: gemv, n: 7, k: 160, symmetric: false, dtype: float16}

f32_one: {workload: mul_mat, type: f32, n: 1, k: 1}
f32_vectors: {workload: mul_mat, type: f32, m: 2, n: 7, k: 557, bs: 2, nr: 2}
f32_tiles: {workload: mul_mat, type: f32, m: 17, n: 97, k: 259}
f32_tall: {workload: mul_mat, type: f32, m: 515, n: 5, k: 3}
f16_vectors: {workload: mul_mat, type: f16, n: 9, k: 77}
f16_tiles: {workload: mul_mat, type: f16, m: 3, n: 13, k: 301, bs: 2, nr: 3}
q8_0_vectors: {workload: mul_mat, type: q8_0, m: 4, n: 5, k: 96}
q8_0_tiles: {workload: mul_mat, type: q8_0, m: 9, n: 11, k: 288}
q4_0_vectors: {workload: mul_mat, type: q4_0, m: 3, n: 70, k: 544, bs: 3}
q4_0_tall: {workload: mul_mat, type: q4_0, m: 259, n: 83, k: 288}
q8_0_streams: {workload: mul_mat, type: q8_0, m: 4, n: 650, k: 64}
q4_0_streams: {workload: mul_mat, type: q4_0, n: 2750, k: 64}
q4_0_tiles: {workload: mul_mat, type: q4_0, m: 33, n: 65, k: 32}
q4_K_vectors: {workload: mul_mat, type: q4_K, n: 3, k: 768}
q4_K_tiles: {workload: mul_mat, type: q4_K, m: 7, n: 10, k: 512, bs: 2}

attention_one: {workload: decode_attention, tokens: 1, query_heads: 8, kv_heads: 2, head_dimension: 128}
attention_window:
  {workload: decode_attention, tokens: 300, cache_capacity: 333, window: 261, query_heads: 8, kv_heads: 2, head_dimension: 128}
attention_odd_heads:
  {workload: decode_attention, tokens: 37, cache_capacity: 64, window: 50, query_heads: 12, kv_heads: 2, head_dimension: 72}
