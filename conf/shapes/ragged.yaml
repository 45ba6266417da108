# Small sizes that are no multiple of a block or a tile.
1x1: {m: 1, n: 1, k: 1}
63x33: {m: 1, n: 63, k: 33}
65x95: {m: 3, n: 65, k: 95}
1000x1000: {m: 2, n: 1000, k: 1000}
