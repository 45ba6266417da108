// Reductions over a work-group of LANES work-items, a power of two. Every lane gets the result.

#define REDUCE(name, combine)                                                           \
    INLINE float name(float own, local float *shared) {                                 \
        const int lane = get_local_id(0);                                               \
        shared[lane] = own;                                                             \
        for (int stride = LANES / 2; stride > 0; stride /= 2) {                         \
            barrier(CLK_LOCAL_MEM_FENCE);                                               \
            if (lane < stride) shared[lane] = combine(shared[lane], shared[lane + stride]); \
        }                                                                               \
        barrier(CLK_LOCAL_MEM_FENCE);                                                   \
        return shared[0];                                                               \
    }
#define PLUS(a, b) ((a) + (b))

REDUCE(group_sum, PLUS)
REDUCE(group_greatest, GREATER)
