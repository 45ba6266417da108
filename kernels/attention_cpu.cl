// One token's attention for CPUs, over a float16 cache, in float32 arithmetic.
//
// Layout `cpu_stages`, where GROUP query heads share a head of the cache:
//   query, output    [query heads][DIMENSION]
//   keys, values     [kv heads][slots][DIMENSION]; live_tokens slots from first_token are read
//   scores, weights  [query heads][live_tokens]; the weights add up to totals[head], not to 1
//   partials         [query heads][VALUE_PARTITIONS][DIMENSION]
//
// Launch, always in groups of one:
//   score    (ceil(live_tokens / TOKENS_PER_ITEM), kv heads)
//   softmax  (query heads)
//   value    (VALUE_PARTITIONS, kv heads), then combine over (query heads)
//
// Why it is fast:
// - The cache is read once, as STREAMS prefetched streams, which memory serves faster than one.
// - Each conversion from float16 serves HEADS query heads.
// - SCORE_TOKEN_TILE tokens share each load of the query, and hide each other's FMA latency.
// - `value` keeps HEADS x VALUE_DIMENSION_TILE sums in registers over a run of tokens that stays in
//   the first-level cache.
// - The exponential is a polynomial on eight lanes, and dividing by the total waits until the end.

#include "vectors.cl"

#ifndef PREFETCH_BYTES
#define PREFETCH_BYTES 3072
#endif
#ifndef STREAMS
#define STREAMS 2
#endif
// What `value` takes from each stream at a time.
#ifndef RUN_TOKENS
#define RUN_TOKENS 8
#endif
#define VECTORS (DIMENSION / 8)
#define TILE_VECTORS (VALUE_DIMENSION_TILE / 8)
// `count` is a constant only once inlined, which is too late to unroll by.
#define EACH_TOKEN(t) EACH(t, SCORE_TOKEN_TILE) if (t < count)
#define EACH_VECTOR(i) EACH(i, TILE_VECTORS) if (i < count)

// In whole steps. Long streams a power of two apart would compete for the same cache sets.
INLINE int stream_length(int tokens, int step) {
    const int even_share = tokens / STREAMS;
    return (even_share >= 512 && even_share % 16 == 0 ? even_share - 20 : even_share) / step * step;
}

// The sum of each of four vectors, for little more than the price of one.
INLINE float4 sums_of(float8 a, float8 b, float8 c, float8 d) {
    const float8 ab = (float8)(a.s0, b.s0, a.s1, b.s1, a.s4, b.s4, a.s5, b.s5) +
                      (float8)(a.s2, b.s2, a.s3, b.s3, a.s6, b.s6, a.s7, b.s7);
    const float8 cd = (float8)(c.s0, d.s0, c.s1, d.s1, c.s4, d.s4, c.s5, d.s5) +
                      (float8)(c.s2, d.s2, c.s3, d.s3, c.s6, d.s6, c.s7, d.s7);
    const float8 all = (float8)(ab.s01, cd.s01, ab.s45, cd.s45) + (float8)(ab.s23, cd.s23, ab.s67, cd.s67);
    return all.lo + all.hi;
}

// HEADS heads against `count` tokens.
INLINE void score_tile(global const float8 *query, global const half *keys, int count,
                       global float *scores, size_t live_tokens, float scale) {
    float8 sums[SCORE_TOKEN_TILE][4];
    EACH(t, SCORE_TOKEN_TILE) EACH(h, 4) sums[t][h] = 0;
#pragma unroll 1
    for (int line = 0; line < VECTORS; line += 4) {
        EACH_TOKEN(t) PREFETCH(keys + 8 * (line * count + 4 * t), PREFETCH_BYTES);
        EACH(i, 4) if (VECTORS % 4 == 0 || line + i < VECTORS) EACH_TOKEN(t) {
            const float8 key = load_halves(keys + t * DIMENSION + 8 * (line + i));
            EACH(h, HEADS) sums[t][h] += key * query[h * VECTORS + line + i];
        }
    }
    EACH_TOKEN(t) {
        const Lanes dots = {(float8)(sums_of(sums[t][0], sums[t][1], sums[t][2], sums[t][3]) * scale, (float4)0)};
        EACH(h, HEADS) scores[h * live_tokens + t] = dots.values[h];
    }
}

kernel void score(global const float8 *query, global const half *keys, global float *scores,
                  int slots, int first_token, int live_tokens) {
    const size_t kv_head = get_global_id(1);
    const int start = get_global_id(0) * TOKENS_PER_ITEM, end = LESSER(start + TOKENS_PER_ITEM, live_tokens);
    const int length = stream_length(end - start, SCORE_TOKEN_TILE);
    const int rest = start + STREAMS * length;
    const float scale = rsqrt((float)DIMENSION);
    keys += (kv_head * slots + first_token) * DIMENSION;

    for (size_t head = kv_head * GROUP; head < (kv_head + 1) * GROUP; head += HEADS) {
#define SCORE(count) score_tile(query + head * VECTORS, keys + token * DIMENSION, count, \
                                scores + head * live_tokens + token, live_tokens, scale)
        for (size_t first = start; first < start + length; first += SCORE_TOKEN_TILE)
            for (size_t token = first; token < rest; token += length) SCORE(SCORE_TOKEN_TILE);
        for (size_t token = rest; token < end; token++) SCORE(1);
    }
}

// For x <= 0, as 2^whole * e^rest. Taylor's series to the sixth power errs by 2e-7 on the rest.
INLINE float8 exponential(float8 x) {
    x = GREATER(x, (float8)-87);
    const float8 shifted = x * M_LOG2E_F + 0x1.8p23f;
    const float8 rest = x - (shifted - 0x1.8p23f) * M_LN2_F;
    float8 sum = 1.0f / 720;
    sum = sum * rest + 1.0f / 120;
    sum = sum * rest + 1.0f / 24;
    sum = sum * rest + 1.0f / 6;
    sum = sum * rest + 0.5f;
    sum = sum * rest + 1;
    sum = sum * rest + 1;
    return BITS(BITS(sum, uint8) + (BITS(shifted, uint8) << 23), float8);
}

kernel void softmax(global const float *scores, global float *weights, global float *totals,
                    int live_tokens) {
    const size_t head = get_global_id(0);
    const int whole = live_tokens / 8 * 8;
    scores += head * live_tokens;
    weights += head * live_tokens;

    float8 peaks = scores[0];
    for (int t = 0; t < whole; t += 8) peaks = GREATER(peaks, load_floats(scores + t));
    float peak = greatest_of(peaks);
    for (int t = whole; t < live_tokens; t++) peak = GREATER(peak, scores[t]);

    float8 sums = 0;
    for (int t = 0; t < whole; t += 8) {
        const float8 eight = exponential(load_floats(scores + t) - peak);
        store_floats(weights + t, eight);
        sums += eight;
    }
    float total = sum_of(sums);
    for (int t = whole; t < live_tokens; t++) total += weights[t] = exponential(scores[t] - peak).x;
    totals[head] = total;
}

// HEADS heads and `count` vectors of the dimension, over a run of tokens from each stream.
INLINE void add_tile(global const float *weights, size_t live_tokens, global const half *values,
                     size_t length, int count, global const half *next, float8 *totals) {
    float8 sums[HEADS][TILE_VECTORS];
    EACH(h, HEADS) EACH_VECTOR(i) sums[h][i] = totals[h * VECTORS + i];
#pragma unroll 1
    for (size_t first = 0; first < STREAMS * length; first += length) {
        EACH(line, (RUN_TOKENS * TILE_VECTORS + 3) / 4) PREFETCH(next + first * DIMENSION, 64 * line);
        EACH(t, RUN_TOKENS) EACH_VECTOR(i) {
            const float8 eight = load_halves(values + (first + t) * DIMENSION + 8 * i);
            EACH(h, HEADS) sums[h][i] += eight * weights[h * live_tokens + first + t];
        }
    }
    EACH(h, HEADS) EACH_VECTOR(i) totals[h * VECTORS + i] = sums[h][i];
}

kernel void value(global const float *weights, global const half *values, global float8 *partials,
                  int slots, int first_token, int live_tokens) {
    const size_t partition = get_global_id(0), kv_head = get_global_id(1);
    const int start = partition * live_tokens / VALUE_PARTITIONS;
    const int end = (partition + 1) * live_tokens / VALUE_PARTITIONS;
    const int length = stream_length(end - start, RUN_TOKENS);
    weights += kv_head * GROUP * live_tokens;
    values += (kv_head * slots + first_token) * DIMENSION;

    float8 totals[GROUP * VECTORS];
    for (int i = 0; i < GROUP * VECTORS; i++) totals[i] = 0;
    for (size_t token = start; token < start + length; token += RUN_TOKENS) {
        global const half *run = values + token * DIMENSION;
        EACH(stream, STREAMS) for (size_t head = 0; head < GROUP; head++)
            PREFETCH(weights + head * live_tokens + token + stream * length, 128);
        for (size_t head = 0; head < GROUP; head += HEADS) {
            // Each tile fetches its share of the next run, so that memory is read in order.
#define ADD(count) add_tile(weights + head * live_tokens + token, live_tokens, run + 8 * i, length, count, \
                            run + RUN_TOKENS * (DIMENSION + 8 * i), totals + head * VECTORS + i)
            int i = 0;
#pragma unroll 1
            for (; i + TILE_VECTORS <= VECTORS; i += TILE_VECTORS) ADD(TILE_VECTORS);
            if (VECTORS % TILE_VECTORS) ADD(VECTORS % TILE_VECTORS);
        }
    }
    for (size_t token = start + STREAMS * length; token < end; token++)
        for (int i = 0; i < VECTORS; i++) {
            const float8 eight = load_halves(values + token * DIMENSION + 8 * i);
            for (size_t head = 0; head < GROUP; head++)
                totals[head * VECTORS + i] += eight * weights[head * live_tokens + token];
        }
    for (int head = 0; head < GROUP; head++)
        for (int i = 0; i < VECTORS; i++)
            partials[((kv_head * GROUP + head) * VALUE_PARTITIONS + partition) * VECTORS + i] = totals[head * VECTORS + i];
}

kernel void combine(global const float8 *partials, global const float *totals, global float8 *output) {
    const size_t head = get_global_id(0);
    for (int i = 0; i < VECTORS; i++) {
        float8 sum = 0;
        for (int p = 0; p < VALUE_PARTITIONS; p++) sum += partials[(head * VALUE_PARTITIONS + p) * VECTORS + i];
        output[head * VECTORS + i] = sum / totals[head];
    }
}
