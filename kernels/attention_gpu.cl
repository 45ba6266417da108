// One token's attention for GPUs, over a float16 cache, in float32 arithmetic.
//
// Layout `gpu_stages`: the arrays of attention_cpu.cl. A team is HEADS query heads that share a head
// of the cache.
//
// Launch, always in groups of LANES:
//   score    a group per team and LANES / LANES_PER_TOKEN * SCORE_TOKEN_TILE tokens
//   softmax  a group per query head
//   value    a group per tile of the dimension, partition and team; then combine, as softmax
//
// Why it is fast:
// - Neighbouring lanes load neighbouring 16 bytes of the cache, and each load serves a whole team.
// - Partitions give a long context enough groups to fill the device.

#include "vectors.cl"
#include "group_sums.cl"

#define VECTORS (DIMENSION / 8)
#define GROUP_TOKENS (LANES / LANES_PER_TOKEN * SCORE_TOKEN_TILE)
#define TILE_VECTORS (VALUE_DIMENSION_TILE / 8)
#define TOKEN_LANES (LANES / TILE_VECTORS)

kernel void score(global const float8 *query, global const half *keys, global float *scores,
                  int slots, int first_token, int live_tokens) {
    const int lane = get_local_id(0), part = lane % LANES_PER_TOKEN;
    const int start = get_group_id(0) * GROUP_TOKENS, own = lane / LANES_PER_TOKEN * SCORE_TOKEN_TILE;
    const size_t head = get_global_id(1) * HEADS;
    keys += (head / GROUP * slots + first_token) * DIMENSION;
    local float partial[HEADS * GROUP_TOKENS][LANES_PER_TOKEN + 1];

    float sums[SCORE_TOKEN_TILE][HEADS] = {{0}};
    for (int i = part; i < VECTORS; i += LANES_PER_TOKEN) EACH(t, SCORE_TOKEN_TILE) {
        const size_t token = LESSER(start + own + t, live_tokens - 1);
        const float8 key = load_halves(keys + token * DIMENSION + 8 * i);
        EACH(h, HEADS) sums[t][h] += sum_of(key * query[(head + h) * VECTORS + i]);
    }
    EACH(t, SCORE_TOKEN_TILE) EACH(h, HEADS) partial[h * GROUP_TOKENS + own + t][part] = sums[t][h];
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int i = lane; i < HEADS * GROUP_TOKENS; i += LANES) {
        float sum = 0;
        EACH(p, LANES_PER_TOKEN) sum += partial[i][p];
        const int token = start + i % GROUP_TOKENS;
        if (token < live_tokens)
            scores[(head + i / GROUP_TOKENS) * live_tokens + token] = sum * rsqrt((float)DIMENSION);
    }
}

kernel void softmax(global const float *scores, global float *weights, global float *totals,
                    int live_tokens) {
    const size_t head = get_group_id(0), row = head * live_tokens;
    local float peaks[LANES], sums[LANES];

    float peak = scores[row];
    for (int t = get_local_id(0); t < live_tokens; t += LANES) peak = GREATER(peak, scores[row + t]);
    peak = group_greatest(peak, peaks);

    float total = 0;
    for (int t = get_local_id(0); t < live_tokens; t += LANES)
        total += weights[row + t] = exp(scores[row + t] - peak);
    total = group_sum(total, sums);
    if (get_local_id(0) == 0) totals[head] = total;
}

kernel void value(global const float *weights, global const half *values, global float8 *partials,
                  int slots, int first_token, int live_tokens) {
    const int lane = get_local_id(0), i = get_group_id(0) * TILE_VECTORS + lane % TILE_VECTORS;
    const size_t partition = get_global_id(1), head = get_global_id(2) * HEADS;
    const int start = partition * live_tokens / VALUE_PARTITIONS;
    const int end = i < VECTORS && lane < TOKEN_LANES * TILE_VECTORS ? (partition + 1) * live_tokens / VALUE_PARTITIONS : 0;
    values += (head / GROUP * slots + first_token) * DIMENSION;
    local float8 partial[HEADS][LANES];

    float8 sums[HEADS];
    EACH(h, HEADS) sums[h] = 0;
    for (size_t token = start + lane / TILE_VECTORS; token < end; token += TOKEN_LANES) {
        const float8 eight = load_halves(values + token * DIMENSION + 8 * i);
        EACH(h, HEADS) sums[h] += eight * weights[(head + h) * live_tokens + token];
    }
    EACH(h, HEADS) partial[h][lane] = sums[h];
    barrier(CLK_LOCAL_MEM_FENCE);

    const int h = lane / TILE_VECTORS;
    if (h < HEADS && i < VECTORS) {
        float8 sum = 0;
        for (int other = lane % TILE_VECTORS; other < LANES; other += TILE_VECTORS) sum += partial[h][other];
        partials[((head + h) * VALUE_PARTITIONS + partition) * VECTORS + i] = sum;
    }
}

kernel void combine(global const float *partials, global const float *totals, global float *output) {
    const size_t head = get_group_id(0);
    for (int i = get_local_id(0); i < DIMENSION; i += LANES) {
        float sum = 0;
        for (int p = 0; p < VALUE_PARTITIONS; p++) sum += partials[(head * VALUE_PARTITIONS + p) * DIMENSION + i];
        output[head * DIMENSION + i] = sum / totals[head];
    }
}
