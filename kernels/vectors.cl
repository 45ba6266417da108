// Loads, conversions and sums of eight lanes, for all the shipped kernels.
//
// PoCL's wheel leaves OpenCL's built-in functions as calls, which makes a kernel three times
// slower; clang's own equivalents become single instructions. PORTABLE=1 does without them, and is
// what a GPU gets.

#ifndef VECTORS_CL
#define VECTORS_CL

#if !PORTABLE && defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define USES_CLANG_BUILTINS 1
#else
#define USES_CLANG_BUILTINS 0
#endif

#define INLINE static inline __attribute__((always_inline))
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

typedef union {
    float8 vector;
    float values[8];
} Lanes;

#if !USES_CLANG_BUILTINS

#define BITS(value, type) as_##type(value)
#define TO_FLOAT8(value) convert_float8(value)
#define TO_INT8(value) convert_int8(value)
#define PREFETCH(pointer, bytes_ahead)
// vloadn promises no alignment, so a GPU would split it into narrow loads.
#define IS_ALIGNED(pointer, bytes) ((size_t)(pointer) % (bytes) == 0)

INLINE float load_half(global const half *p) { return vload_half(0, p); }
INLINE float8 load_halves(global const half *p) {
    return IS_ALIGNED(p, 16) ? vloada_half8(0, p) : vload_half8(0, p);
}
INLINE float8 load_floats(global const float *p) {
    return IS_ALIGNED(p, 32) ? *(global const float8 *)p : vload8(0, p);
}
// These three from an even address.
INLINE uchar8 load_bytes(global const uchar *p) {
    return as_uchar8(vload4(0, (global const ushort *)p));
}
INLINE int4 load_four_words(global const uchar *p) { return as_int4(vload8(0, (global const ushort *)p)); }
INLINE int8 load_words(global const uchar *p) { return as_int8(vload16(0, (global const ushort *)p)); }
INLINE float8 half_in_lanes(global const uchar *p) { return vload_half(0, (global const half *)p); }
INLINE void store_floats(global float *p, float8 value) { vstore8(value, 0, p); }

#else

#define BITS(value, type) __builtin_astype(value, type)
#define TO_FLOAT8(value) __builtin_convertvector(value, float8)
#define TO_INT8(value) __builtin_convertvector(value, int8)
#define PREFETCH(pointer, bytes_ahead) __builtin_prefetch((global const char *)(pointer) + (bytes_ahead))

typedef __fp16 stored_halves __attribute__((ext_vector_type(8), aligned(2)));
typedef float stored_floats __attribute__((ext_vector_type(8), aligned(4)));
typedef int stored_four_words __attribute__((ext_vector_type(4), aligned(2)));
typedef int stored_words __attribute__((ext_vector_type(8), aligned(2)));
typedef uchar stored_bytes __attribute__((ext_vector_type(8), aligned(1)));

INLINE float load_half(global const half *p) { return __builtin_load_halff(p); }
INLINE float8 load_halves(global const half *p) { return TO_FLOAT8(*(global const stored_halves *)p); }
INLINE float8 load_floats(global const float *p) { return *(global const stored_floats *)p; }
INLINE uchar8 load_bytes(global const uchar *p) { return *(global const stored_bytes *)p; }
INLINE int4 load_four_words(global const uchar *p) { return *(global const stored_four_words *)p; }
INLINE int8 load_words(global const uchar *p) { return *(global const stored_words *)p; }
INLINE float8 half_in_lanes(global const uchar *p) {
    const ushort8 copies = *(global const ushort *)p;
    return TO_FLOAT8(*(const stored_halves *)&copies);
}
INLINE void store_floats(global float *p, float8 value) { *(global stored_floats *)p = value; }

#endif

INLINE float sum_of(float8 lanes) {
    const float4 four = lanes.lo + lanes.hi;
    const float2 two = four.lo + four.hi;
    return two.x + two.y;
}

INLINE float greatest_of(float8 lanes) {
    const float4 four = GREATER(lanes.lo, lanes.hi);
    const float2 two = GREATER(four.lo, four.hi);
    return GREATER(two.x, two.y);
}

INLINE float8 size_of(float8 lanes) { return BITS(BITS(lanes, int8) & INT_MAX, float8); }

// Adding 1.5 * 2^23 rounds to the nearest whole number, and leaves that in the low bits.
INLINE int8 nearest_ints(float8 lanes) { return BITS(lanes + 0x1.8p23f, int8) - 0x4b400000; }

// The first `count` floats, and zeros for the rest.
INLINE float8 load_some_floats(global const float *p, int count) {
    if (count >= 8) return load_floats(p);
    Lanes lanes;
    for (int i = 0; i < 8; i++) lanes.values[i] = i < count ? p[i] : 0;
    return lanes.vector;
}

INLINE float8 load_some_halves(global const half *p, int count) {
    if (count >= 8) return load_halves(p);
    Lanes lanes;
    for (int i = 0; i < 8; i++) lanes.values[i] = i < count ? load_half(p + i) : 0;
    return lanes.vector;
}

#endif
