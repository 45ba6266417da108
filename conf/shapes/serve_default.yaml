# A short question and its answer: for one user, and for four at once.
one_user: {n_prompt: 64, n_gen: 32}
four_users: {n_prompt: 64, n_gen: 32, concurrency: 4}
