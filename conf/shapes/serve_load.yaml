# How throughput rises, and latency with it, as users are added.
users_1: {n_prompt: 512, n_gen: 128, concurrency: 1}
users_4: {n_prompt: 512, n_gen: 128, concurrency: 4}
users_16: {n_prompt: 512, n_gen: 128, concurrency: 16}
users_32: {n_prompt: 512, n_gen: 128, concurrency: 32}
