# The classic A B B A, once: an estimate with its opening and closing gain, and no interval.
order: abba
min_blocks: 1
max_blocks: 1
