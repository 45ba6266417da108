# The same two tests, with tokens already in the KV cache.
pp512_d4096: {n_prompt: 512, n_depth: 4096}
tg128_d4096: {n_gen: 128, n_depth: 4096}
pp512_d16384: {n_prompt: 512, n_depth: 16384}
tg128_d16384: {n_gen: 128, n_depth: 16384}
pp512_d32768: {n_prompt: 512, n_depth: 32768}
tg128_d32768: {n_gen: 128, n_depth: 32768}
