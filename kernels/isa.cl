// Sixteen lanes, and products of bytes, in the best instructions that the CPU has.
//
// CPU_ISA comes from the CPU's own flags, since a compiler that is older than the CPU targets less
// than it has. Sixteen lanes are one register with AVX-512 and two with AVX2, so every path runs the
// same kernel source, and differs only in this file and in how many sums it keeps in registers.
//
// A kernel is compiled for the compiler's idea of the CPU. So it hands its work to a WIDE function,
// which takes pointers and scalars, and may call WIDE_INLINE ones.

#ifndef ISA_CL
#define ISA_CL

#include "vectors.cl"

#define ISA_PORTABLE 0
#define ISA_AVX2 1
#define ISA_AVX_VNNI 2
#define ISA_AVX512 3
#define ISA_AVX512_VNNI 4

#if USES_CLANG_BUILTINS && defined(__x86_64__) && defined(CPU_ISA)
#define ISA CPU_ISA
#else
#define ISA ISA_PORTABLE
#endif

#if ISA == ISA_AVX512_VNNI
#define TARGET target("avx2,fma,f16c,avx512f,avx512bw,avx512vl,avx512dq,avx512vnni"), min_vector_width(512),
#elif ISA == ISA_AVX512
#define TARGET target("avx2,fma,f16c,avx512f,avx512bw,avx512vl,avx512dq"), min_vector_width(512),
#elif ISA == ISA_AVX_VNNI
#define TARGET target("avx2,fma,f16c,avxvnni"),
#elif ISA == ISA_AVX2
#define TARGET target("avx2,fma,f16c"),
#else
#define TARGET
#endif
#define WIDE static __attribute__((TARGET noinline))
#define WIDE_INLINE static inline __attribute__((TARGET always_inline))

// How many vectors of sixteen lanes the registers hold. Any CPU can be given the other's count.
#ifndef WIDE_REGISTERS
#define WIDE_REGISTERS (ISA >= ISA_AVX512 ? 32 : 8)
#endif
// With that many, a kernel can read several streams abreast: a cache line of each in turn, with loads
// of its own for each, fetched only a few lines ahead. Zen 4 serves that up to a third faster than
// streams that take longer turns.
#define READS_ABREAST (WIDE_REGISTERS >= 32)
// How many of a kernel's STREAMS it reads so.
#define ABREAST (READS_ABREAST ? STREAMS : 1)
// Xeons with AMX wait long for memory, so they want more streams abreast, fetched further ahead.
#ifndef READS_FAR
#define READS_FAR 0
#endif
// Whether a Partial has 32 bits a lane, so that it can take whole bytes of weights.
#define HAS_WHOLE_DOTS (ISA != ISA_AVX2 && ISA != ISA_AVX512)

// For a sum that fills one register. The compiler's own order of sums runs out of registers.
#if ISA == ISA_PORTABLE
#define KEEP_IN_ORDER(sum)
#else
#define KEEP_IN_ORDER(sum) __asm__ volatile("" : "+v"(sum))
#endif

typedef struct {
    size_t first, end;
} Share;

// This work-item's share of `count` things, in whole steps. The first work-item has none, because
// PoCL gives its first thread one more than an even number of them.
INLINE Share own_share(size_t count, size_t step) {
    const size_t item = get_global_id(0), items = get_global_size(0) - 1, steps = (count + step - 1) / step;
    return (Share){(GREATER(item, 1) - 1) * steps / items * step, LESSER(item * steps / items * step, count)};
}

typedef union {
    float16 vector;
    float8 halves[2];
    float values[16];
} WideLanes;

#if defined(__clang__) && defined(__x86_64__)
#pragma clang diagnostic ignored "-Wpsabi"  // no wide vector is passed in a real call
#endif

#if USES_CLANG_BUILTINS

#define TO_FLOAT16(value) __builtin_convertvector(value, float16)

typedef __fp16 stored_wide_halves __attribute__((ext_vector_type(16), aligned(2)));
typedef float stored_wide_floats __attribute__((ext_vector_type(16), aligned(4)));
typedef uint stored_wide_words __attribute__((ext_vector_type(16), aligned(4)));

WIDE_INLINE float16 load_wide_halves(global const half *p) { return TO_FLOAT16(*(global const stored_wide_halves *)p); }
WIDE_INLINE float16 load_wide_floats(global const float *p) { return *(global const stored_wide_floats *)p; }
WIDE_INLINE uint16 load_wide_words(global const uint *p) { return *(global const stored_wide_words *)p; }
WIDE_INLINE void store_wide_floats(global float *p, float16 value) { *(global stored_wide_floats *)p = value; }

#else

// By halves: PoCL 3 takes its built-in functions for AVX-512 on a CPU that it compiles AVX2 for,
// such as Zen 4, and the two disagree on how sixteen lanes are passed.
#define TO_FLOAT16(value) ((float16)(convert_float8((value).lo), convert_float8((value).hi)))

WIDE_INLINE float16 load_wide_halves(global const half *p) { return (float16)(vload_half8(0, p), vload_half8(1, p)); }
WIDE_INLINE float16 load_wide_floats(global const float *p) { return (float16)(vload8(0, p), vload8(1, p)); }
WIDE_INLINE uint16 load_wide_words(global const uint *p) { return (uint16)(vload8(0, p), vload8(1, p)); }
WIDE_INLINE void store_wide_floats(global float *p, float16 value) { vstore8(value.lo, 0, p), vstore8(value.hi, 1, p); }

#endif

// add_dots adds, in each lane, the products of its four unsigned `weights` and the four signed bytes
// of `activations`. A Partial starts at 0, and `widen` gives its sums. Without HAS_WHOLE_DOTS, the
// weights must be under 16, and a Partial takes eight calls at most.

#if ISA == ISA_PORTABLE

typedef int16 Partial;
WIDE_INLINE Partial add_dots(Partial sums, uint16 weights, uint activations) {
    EACH(byte, 4) sums += BITS(weights >> 8 * byte & 255, int16) * (char)(activations >> 8 * byte);
    return sums;
}
WIDE_INLINE int16 widen(Partial sums) { return sums; }

#else

// The builtins' own types, of one register.
#define REGISTER(type) type __attribute__((vector_size(ISA >= ISA_AVX512 ? 64 : 32)))
typedef REGISTER(char) Bytes;
typedef REGISTER(short) Shorts;
typedef REGISTER(int) Ints;
typedef int16 Partial;
#if __clang_major__ >= 22
#define DOT_OPERANDS (REGISTER(uchar))weights, (Bytes)activations
#else
#define DOT_OPERANDS weights, activations
#endif

WIDE_INLINE Ints register_dots(Ints sums, Ints weights, Ints activations) {
#if ISA == ISA_AVX512_VNNI
    sums = __builtin_ia32_vpdpbusd512(sums, DOT_OPERANDS);
#elif ISA == ISA_AVX_VNNI
    sums = __builtin_ia32_vpdpbusd256(sums, DOT_OPERANDS);
#elif ISA == ISA_AVX512
    sums = (Ints)((Shorts)sums + __builtin_ia32_pmaddubsw512((Bytes)weights, (Bytes)activations));
#else
    sums = (Ints)((Shorts)sums + __builtin_ia32_pmaddubsw256((Bytes)weights, (Bytes)activations));
#endif
    KEEP_IN_ORDER(sums);
    return sums;
}

WIDE_INLINE Ints register_sums(Ints sums) {
#if ISA == ISA_AVX512
    return __builtin_ia32_pmaddwd512((Shorts)sums, BITS((int16)0x10001, Shorts));
#elif ISA == ISA_AVX2
    return __builtin_ia32_pmaddwd256((Shorts)sums, BITS((int8)0x10001, Shorts));
#else
    return sums;
#endif
}

#define INTS(value) BITS(value, Ints)
WIDE_INLINE Partial add_dots(Partial sums, uint16 weights, uint activations) {
#if ISA >= ISA_AVX512
    return BITS(register_dots(INTS(sums), INTS(weights), INTS((uint16)activations)), int16);
#else
    return (int16)(BITS(register_dots(INTS(sums.lo), INTS(weights.lo), INTS((uint8)activations)), int8),
                   BITS(register_dots(INTS(sums.hi), INTS(weights.hi), INTS((uint8)activations)), int8));
#endif
}

WIDE_INLINE int16 widen(Partial sums) {
#if ISA >= ISA_AVX512
    return BITS(register_sums(INTS(sums)), int16);
#else
    return (int16)(BITS(register_sums(INTS(sums.lo)), int8), BITS(register_sums(INTS(sums.hi)), int8));
#endif
}

#endif
#endif
