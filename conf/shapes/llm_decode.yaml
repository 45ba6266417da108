# The projections of a 7B-parameter transformer, for one token.
4096x4096: {m: 1, n: 4096, k: 4096}
4096x11008: {m: 1, n: 4096, k: 11008}
4096x12288: {m: 1, n: 4096, k: 12288}
11008x4096: {m: 1, n: 11008, k: 4096}
12288x4096: {m: 1, n: 12288, k: 4096}
22016x4096: {m: 1, n: 22016, k: 4096}
