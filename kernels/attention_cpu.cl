// One token's attention for CPUs, over a float16 cache, in float32 arithmetic.
//
// Layout `cpu_stages`, where GROUP query heads share a head of the cache:
//   query, output    [query heads][DIMENSION]
//   keys, values     [kv heads][slots][DIMENSION]; live_tokens slots from first_token are read
//   scores           [teams of HEADS query heads][live_tokens][PLACES], where PLACES is HEADS, or 4
//                    for 3; `softmax` turns them into weights, which add up to totals[head], not to 1
//   partials         [query heads][VALUE_PARTITIONS][DIMENSION]
//
// Launch, always in groups of one:
//   score    (ceil(live_tokens / TOKENS_PER_ITEM), kv heads)
//   softmax  (query heads), where the last of each team does its work: PoCL shares those evenly
//   value    (VALUE_PARTITIONS, kv heads), then combine over (query heads)
//
// Why it is fast:
// - The cache is read once, as STREAMS prefetched streams, which memory serves faster than one.
// - Each conversion from float16 serves HEADS query heads.
// - SCORE_TOKEN_TILE tokens share each load of the query, and hide each other's FMA latency.
// - `value` keeps HEADS x VALUE_DIMENSION_TILE sums in registers over a run of tokens that stays in
//   the first-level cache.
// - The exponential is a polynomial on sixteen lanes, and dividing by the total waits until the end.

#include "isa.cl"

#ifndef PREFETCH_BYTES
#define PREFETCH_BYTES 1536
#endif
#ifndef STREAMS
#define STREAMS 3
#endif
// What `value` takes from each stream at a time.
#ifndef RUN_TOKENS
#define RUN_TOKENS 4
#endif
#define RUNS_AHEAD (READS_ABREAST ? 1 : 2)

// One register's worth, where the sizes allow.
#if WIDE_REGISTERS >= 32 && DIMENSION % 16 == 0 && VALUE_DIMENSION_TILE % 16 == 0
#define WIDTH 16
typedef float16 Vector;
#define LOAD_HALVES load_wide_halves
#define FOLD(vector) ((vector).lo + (vector).hi)
#else
#define WIDTH 8
typedef float8 Vector;
#define LOAD_HALVES load_halves
#define FOLD(vector) (vector)
#endif

#define TEAMS (GROUP / HEADS)
#define PLACES (HEADS == 3 ? 4 : HEADS)
#define VECTORS (DIMENSION / WIDTH)
#define TILE_VECTORS (VALUE_DIMENSION_TILE / WIDTH)
#define LINE_VECTORS (32 / WIDTH)
// `count` is a constant only once inlined, which is too late to unroll by.
#define EACH_TOKEN(t) EACH(t, SCORE_TOKEN_TILE) if (t < count)
#define EACH_VECTOR(i) EACH(i, TILE_VECTORS) if (i < count)

// In whole steps. Long streams a power of two apart would compete for the same cache sets.
INLINE int stream_length(int tokens, int streams, int step) {
    const int even_share = tokens / streams;
    return (even_share >= 512 && even_share % 16 == 0 ? even_share - 20 : even_share) / step * step;
}

// Within each half of the lanes, the sum of each of four vectors, for little more than the price of one.
WIDE_INLINE float8 half_sums_of(float8 a, float8 b, float8 c, float8 d) {
    const float8 ab = (float8)(a.s0, b.s0, a.s1, b.s1, a.s4, b.s4, a.s5, b.s5) +
                      (float8)(a.s2, b.s2, a.s3, b.s3, a.s6, b.s6, a.s7, b.s7);
    const float8 cd = (float8)(c.s0, d.s0, c.s1, d.s1, c.s4, d.s4, c.s5, d.s5) +
                      (float8)(c.s2, d.s2, c.s3, d.s3, c.s6, d.s6, c.s7, d.s7);
    return (float8)(ab.s01, cd.s01, ab.s45, cd.s45) + (float8)(ab.s23, cd.s23, ab.s67, cd.s67);
}

// Whether the scores of two tokens of a tile make one vector in memory.
#define ARE_PAIRS_WHOLE (PLACES == 4 ? apart == 1 : false)

// HEADS heads against `count` tokens, which lie `apart`.
WIDE_INLINE void score_tile(global const Vector *query, global const half *keys, int count, size_t apart,
                            global float *scores, float scale) {
    Vector sums[SCORE_TOKEN_TILE + 1][4];
    EACH(t, SCORE_TOKEN_TILE + 1) EACH(h, 4) sums[t][h] = 0;
#pragma unroll 1
    for (int line = 0; line < VECTORS; line += LINE_VECTORS) {
        EACH_TOKEN(t)
            PREFETCH(keys + (READS_ABREAST ? t * apart * DIMENSION + WIDTH * line : WIDTH * line * count + 32 * t), PREFETCH_BYTES);
        EACH(i, LINE_VECTORS) if (VECTORS % LINE_VECTORS == 0 || line + i < VECTORS) {
            Vector key[SCORE_TOKEN_TILE];
            EACH_TOKEN(t) key[t] = LOAD_HALVES(keys + t * apart * DIMENSION + WIDTH * (line + i));
            EACH(h, HEADS) {
                const Vector own = query[h * VECTORS + line + i];
                EACH_TOKEN(t) {
                    sums[t][h] += key[t] * own;
#if WIDTH == 8 || ISA >= ISA_AVX512
                    KEEP_IN_ORDER(sums[t][h]);
#endif
                }
            }
        }
    }
    EACH_TOKEN(t) if (t == 0 || apart > 1) PREFETCH(scores + t * apart * PLACES, 256);
    EACH_TOKEN(t) if (t % 2 == 0) {
#define ALL_HEADS(t) half_sums_of(FOLD(sums[t][0]), FOLD(sums[t][1]), FOLD(sums[t][2]), FOLD(sums[t][3]))
        const float8 first = ALL_HEADS(t), second = ALL_HEADS(t + 1);
        const Lanes dots = {((float8)(first.lo, second.hi) + (float8)(first.hi, second.lo)) * scale};
        if (t + 1 < count && ARE_PAIRS_WHOLE) store_floats(scores + 4 * t, dots.vector);
        else EACH(next, 2) if (t + next < count) EACH(h, PLACES) scores[(t + next) * apart * PLACES + h] = dots.values[4 * next + h];
    }
}

WIDE void score_tokens(global const Vector *query, global const half *keys, global float *scores,
                       size_t live_tokens, size_t start, size_t end, float scale) {
    // Abreast, each token of a tile is from a stream of its own.
    const int streams = READS_ABREAST ? SCORE_TOKEN_TILE : STREAMS, step = READS_ABREAST ? 1 : SCORE_TOKEN_TILE;
    const size_t length = stream_length(end - start, streams, step), rest = start + streams * length;
    const size_t apart = READS_ABREAST ? length : 1;
    for (int team = 0; team < TEAMS; team++, query += HEADS * VECTORS, scores += live_tokens * PLACES) {
#define SCORE(count) score_tile(query, keys + token * DIMENSION, count, apart, scores + token * PLACES, scale)
        for (size_t first = start; first < start + length; first += step)
            for (size_t token = first; token < rest; token += READS_ABREAST ? rest : length) SCORE(SCORE_TOKEN_TILE);
        for (size_t token = rest; token < end; token++) SCORE(1);
    }
}

kernel void score(global const Vector *query, global const half *keys, global float *scores,
                  int slots, int first_token, int live_tokens) {
    const size_t kv_head = get_global_id(1);
    const int start = get_global_id(0) * TOKENS_PER_ITEM, end = LESSER(start + TOKENS_PER_ITEM, live_tokens);
    score_tokens(query + kv_head * GROUP * VECTORS, keys + (kv_head * slots + first_token) * DIMENSION,
                 scores + kv_head * TEAMS * live_tokens * PLACES, live_tokens, start, end, rsqrt((float)DIMENSION));
}

// For x <= 0, as 2^whole * e^rest. Taylor's series to the sixth power errs by 2e-7 on the rest.
WIDE_INLINE float16 exponential(float16 x) {
    x = GREATER(x, (float16)-87);
    const float16 shifted = x * M_LOG2E_F + 0x1.8p23f;
    const float16 rest = x - (shifted - 0x1.8p23f) * M_LN2_F;
    float16 sum = 1.0f / 720;
    sum = sum * rest + 1.0f / 120;
    sum = sum * rest + 1.0f / 24;
    sum = sum * rest + 1.0f / 6;
    sum = sum * rest + 0.5f;
    sum = sum * rest + 1;
    sum = sum * rest + 1;
    return BITS(BITS(sum, uint16) + (BITS(shifted, uint16) << 23), float16);
}

// Lane i belongs to head i % PLACES.
WIDE void weigh(global float *scores, global float *totals, int count) {
    const int whole = count / 16 * 16;
    float16 peaks = -FLT_MAX, sums = 0;
    for (int i = 0; i < whole; i += 16) {
        PREFETCH(scores + i, 1024);
        peaks = GREATER(peaks, load_wide_floats(scores + i));
    }
    WideLanes peak = {peaks};
    for (int i = whole; i < count; i++) peak.values[i % 16] = GREATER(peak.values[i % 16], scores[i]);
    for (int i = PLACES; i < 16; i++) peak.values[i % PLACES] = GREATER(peak.values[i % PLACES], peak.values[i]);
    for (int i = PLACES; i < 16; i++) peak.values[i] = peak.values[i % PLACES];

    for (int i = 0; i < whole; i += 16) {
        const float16 sixteen = exponential(load_wide_floats(scores + i) - peak.vector);
        store_wide_floats(scores + i, sixteen);
        sums += sixteen;
    }
    WideLanes total = {sums};
    for (int i = whole; i < count; i++) total.values[i % 16] += scores[i] = exponential(scores[i] - peak.values[i % 16]).s0;
    for (int i = PLACES; i < 16; i++) total.values[i % PLACES] += total.values[i];
    EACH(h, HEADS) totals[h] = total.values[h];
}

kernel void softmax(global float *scores, global float *totals, int live_tokens) {
    const size_t head = get_global_id(0), first = head / HEADS * live_tokens * PLACES;
    if (head % HEADS == HEADS - 1) weigh(scores + first, totals + head + 1 - HEADS, live_tokens * PLACES);
}

// HEADS heads and `count` vectors of the dimension, over a run of tokens from each stream.
WIDE_INLINE void add_tile(global const float *weights, global const half *values,
                          size_t length, int count, global const half *next, Vector *totals) {
    Vector sums[HEADS][TILE_VECTORS];
    EACH(h, HEADS) EACH_VECTOR(i) sums[h][i] = totals[h * VECTORS + i];
#pragma unroll 1
    for (size_t first = 0; first < STREAMS * length; first += ABREAST * length) {
        EACH(t, RUN_TOKENS) EACH_VECTOR(i) EACH(a, ABREAST) {
            const size_t token = first + a * length;
            const int fetched = t * VALUE_DIMENSION_TILE + WIDTH * i;
            if (fetched % 32 == 0) PREFETCH(next + token * DIMENSION + fetched, 0);
            const Vector cached = LOAD_HALVES(values + (token + t) * DIMENSION + WIDTH * i);
            EACH(h, HEADS) sums[h][i] += cached * weights[(token + t) * PLACES + h];
        }
    }
    EACH(h, HEADS) EACH_VECTOR(i) totals[h * VECTORS + i] = sums[h][i];
}

WIDE void add_values(global const float *weights, global const half *values, global Vector *partials,
                     size_t live_tokens, int start, int end) {
    const int length = stream_length(end - start, STREAMS, RUN_TOKENS);
    Vector totals[GROUP * VECTORS];
    for (int i = 0; i < GROUP * VECTORS; i++) totals[i] = 0;
    for (size_t token = start; token < start + length; token += RUN_TOKENS) {
        global const half *run = values + token * DIMENSION;
        for (size_t head = 0; head < GROUP; head += HEADS) {
            global const float *own = weights + (head / HEADS * live_tokens + token) * PLACES;
            EACH(stream, STREAMS) EACH(line, (RUN_TOKENS * PLACES + 15) / 16)
                PREFETCH(own + stream * length * PLACES + 16 * line, 8 * RUN_TOKENS * PLACES);
            // Each tile fetches its share of a later run, so that memory is read in order.
#define ADD(count) add_tile(own, run + WIDTH * i, length, count, \
                            run + RUN_TOKENS * (RUNS_AHEAD * DIMENSION + WIDTH * i), totals + head * VECTORS + i)
            int i = 0;
#pragma unroll 1
            for (; i + TILE_VECTORS <= VECTORS; i += TILE_VECTORS) ADD(TILE_VECTORS);
            if (VECTORS % TILE_VECTORS) ADD(VECTORS % TILE_VECTORS);
        }
    }
    for (size_t token = start + STREAMS * length; token < end; token++)
        for (int i = 0; i < VECTORS; i++) {
            const Vector cached = LOAD_HALVES(values + token * DIMENSION + WIDTH * i);
            for (size_t head = 0; head < GROUP; head++)
                totals[head * VECTORS + i] += cached * weights[(head / HEADS * live_tokens + token) * PLACES + head % HEADS];
        }
    for (int head = 0; head < GROUP; head++)
        for (int i = 0; i < VECTORS; i++) partials[head * VALUE_PARTITIONS * VECTORS + i] = totals[head * VECTORS + i];
}

kernel void value(global const float *scores, global const half *values, global Vector *partials,
                  int slots, int first_token, int live_tokens) {
    const size_t partition = get_global_id(0), kv_head = get_global_id(1);
    add_values(scores + kv_head * TEAMS * live_tokens * PLACES, values + (kv_head * slots + first_token) * DIMENSION,
               partials + (kv_head * GROUP * VALUE_PARTITIONS + partition) * VECTORS, live_tokens,
               partition * live_tokens / VALUE_PARTITIONS, (partition + 1) * live_tokens / VALUE_PARTITIONS);
}

kernel void combine(global const Vector *partials, global const float *totals, global Vector *output) {
    const size_t head = get_global_id(0);
    for (int i = 0; i < VECTORS; i++) {
        Vector sum = 0;
        for (int p = 0; p < VALUE_PARTITIONS; p++) sum += partials[(head * VALUE_PARTITIONS + p) * VECTORS + i];
        output[head * VECTORS + i] = sum / totals[head];
    }
}
