# The down projection of an 8B-parameter transformer.
4096x14336: {n: 4096, k: 14336}
