# Each block is a shuffle of the arms: half the jobs of abba, and drift becomes noise.
order: random
