# A 4096 × 4096 projection in generation and on a short prompt, and one token's attention.
f32_token: {workload: mul_mat, type: f32, m: 1, n: 4096, k: 4096}
f16_token: {workload: mul_mat, type: f16, m: 1, n: 4096, k: 4096}
q8_0_token: {workload: mul_mat, type: q8_0, m: 1, n: 4096, k: 4096}
q4_0_token: {workload: mul_mat, type: q4_0, m: 1, n: 4096, k: 4096}
q4_K_token: {workload: mul_mat, type: q4_K, m: 1, n: 4096, k: 4096}
f32_prompt: {workload: mul_mat, type: f32, m: 64, n: 4096, k: 4096}
f16_prompt: {workload: mul_mat, type: f16, m: 64, n: 4096, k: 4096}
q8_0_prompt: {workload: mul_mat, type: q8_0, m: 64, n: 4096, k: 4096}
q4_0_prompt: {workload: mul_mat, type: q4_0, m: 64, n: 4096, k: 4096}
q4_K_prompt: {workload: mul_mat, type: q4_K, m: 64, n: 4096, k: 4096}
attention_short: {workload: decode_attention, tokens: 512}
attention_long: {workload: decode_attention, tokens: 8192}
