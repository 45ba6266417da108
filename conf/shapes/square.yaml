# An attention projection of a 7B-parameter transformer.
4096x4096: {n: 4096, k: 4096}
