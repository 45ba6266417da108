# Prompt processing and token generation, as llama-bench runs them by default.
pp512: {n_prompt: 512}
tg128: {n_gen: 128}
