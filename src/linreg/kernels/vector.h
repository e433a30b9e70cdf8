/* Vector primitives over doubles, for the instruction set that the compiler's flags select.
 * Loads and stores need no alignment. `_first` loads read 0 < n < LANES values and zero the rest.
 * The `f` primitives treat the same register as 2·LANES floats. */
#ifndef LINREG_VECTOR_H
#define LINREG_VECTOR_H

/* Before Visual Studio 2022, /fp:precise still lets the compiler fuse a multiply and an add. */
#if defined(_MSC_VER) && !defined(__clang__)
#pragma fp_contract(off)
#endif

#if defined(__AVX512F__)
#include <immintrin.h>
typedef __m512d vec;
enum { LANES = 8, REGISTERS = 32, HAS_FMA = 1 };
#define vload _mm512_loadu_pd
#define vstore _mm512_storeu_pd
#define vset _mm512_set1_pd
#define vadd _mm512_add_pd
#define vsub _mm512_sub_pd
#define vmul _mm512_mul_pd
#define vfma _mm512_fmadd_pd
#define vfms _mm512_fmsub_pd
#define vsqrt _mm512_sqrt_pd
#define vmax _mm512_max_pd
#define vfirst(a) _mm_cvtsd_f64(_mm512_castpd512_pd128(a))
#define vsum _mm512_reduce_add_pd
#define vload_first(p, n) _mm512_maskz_loadu_pd((__mmask8)((1u << (n)) - 1), p)
#define vload_floats(p) _mm512_cvtps_pd(_mm256_loadu_ps(p))
#define vload_first_floats(p, n) _mm512_cvtps_pd(_mm256_maskz_loadu_ps((__mmask8)((1u << (n)) - 1), p))
#define vstore_floats(p, a) _mm256_storeu_ps(p, _mm512_cvtpd_ps(a))
#define vdiv _mm512_div_pd
#define vround_to_float(a) _mm512_cvtps_pd(_mm512_cvtpd_ps(a))
#define fload(p) _mm512_castps_pd(_mm512_loadu_ps(p))
#define fstore(p, a) _mm512_storeu_ps(p, _mm512_castpd_ps(a))
#define fset(x) _mm512_castps_pd(_mm512_set1_ps(x))
#define fplus(a, b) _mm512_castps_pd(_mm512_add_ps(_mm512_castpd_ps(a), _mm512_castpd_ps(b)))
#define ftimes(a, b) _mm512_castps_pd(_mm512_mul_ps(_mm512_castpd_ps(a), _mm512_castpd_ps(b)))
static CYTHON_INLINE void vtranspose(vec *r) {
    vec a[8], b[8];
    for (int i = 0; i < 4; i++) {
        a[i] = _mm512_unpacklo_pd(r[2 * i], r[2 * i + 1]);
        a[i + 4] = _mm512_unpackhi_pd(r[2 * i], r[2 * i + 1]);
    }
    for (int i = 0; i < 4; i++) {
        b[i] = _mm512_shuffle_f64x2(a[2 * i], a[2 * i + 1], 0x88);
        b[i + 4] = _mm512_shuffle_f64x2(a[2 * i], a[2 * i + 1], 0xdd);
    }
    for (int i = 0; i < 4; i++) {
        r[i] = _mm512_shuffle_f64x2(b[2 * i], b[2 * i + 1], 0x88);
        r[i + 4] = _mm512_shuffle_f64x2(b[2 * i], b[2 * i + 1], 0xdd);
    }
}

#elif defined(__AVX2__)
#include <immintrin.h>
typedef __m256d vec;
enum { LANES = 4, REGISTERS = 16, HAS_FMA = 1 };
#define vload _mm256_loadu_pd
#define vstore _mm256_storeu_pd
#define vset _mm256_set1_pd
#define vadd _mm256_add_pd
#define vsub _mm256_sub_pd
#define vmul _mm256_mul_pd
#define vfma _mm256_fmadd_pd
#define vfms _mm256_fmsub_pd
#define vsqrt _mm256_sqrt_pd
#define vmax _mm256_max_pd
#define vfirst(a) _mm_cvtsd_f64(_mm256_castpd256_pd128(a))
#define vload_first(p, n) \
    _mm256_maskload_pd(p, _mm256_cmpgt_epi64(_mm256_set1_epi64x(n), _mm256_setr_epi64x(0, 1, 2, 3)))
#define vload_floats(p) _mm256_cvtps_pd(_mm_loadu_ps(p))
#define vload_first_floats(p, n) \
    _mm256_cvtps_pd(_mm_maskload_ps(p, _mm_cmpgt_epi32(_mm_set1_epi32((int)(n)), _mm_setr_epi32(0, 1, 2, 3))))
#define vstore_floats(p, a) _mm_storeu_ps(p, _mm256_cvtpd_ps(a))
#define vdiv _mm256_div_pd
#define vround_to_float(a) _mm256_cvtps_pd(_mm256_cvtpd_ps(a))
#define fload(p) _mm256_castps_pd(_mm256_loadu_ps(p))
#define fstore(p, a) _mm256_storeu_ps(p, _mm256_castpd_ps(a))
#define fset(x) _mm256_castps_pd(_mm256_set1_ps(x))
#define fplus(a, b) _mm256_castps_pd(_mm256_add_ps(_mm256_castpd_ps(a), _mm256_castpd_ps(b)))
#define ftimes(a, b) _mm256_castps_pd(_mm256_mul_ps(_mm256_castpd_ps(a), _mm256_castpd_ps(b)))
static CYTHON_INLINE double vsum(vec a) {
    __m128d half = _mm_add_pd(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1));
    return _mm_cvtsd_f64(_mm_add_sd(half, _mm_unpackhi_pd(half, half)));
}
static CYTHON_INLINE void vtranspose(vec *r) {
    vec a[4] = {_mm256_unpacklo_pd(r[0], r[1]), _mm256_unpacklo_pd(r[2], r[3]),
                _mm256_unpackhi_pd(r[0], r[1]), _mm256_unpackhi_pd(r[2], r[3])};
    for (int i = 0; i < 2; i++) {
        r[i] = _mm256_permute2f128_pd(a[2 * i], a[2 * i + 1], 0x20);
        r[i + 2] = _mm256_permute2f128_pd(a[2 * i], a[2 * i + 1], 0x31);
    }
}

#elif defined(__x86_64__) || defined(_M_X64)
#include <emmintrin.h>
typedef __m128d vec;
/* SSE2 has no FMA, so vfma and vfms round twice. */
enum { LANES = 2, REGISTERS = 16, HAS_FMA = 0 };
#define vload _mm_loadu_pd
#define vstore _mm_storeu_pd
#define vset _mm_set1_pd
#define vadd _mm_add_pd
#define vsub _mm_sub_pd
#define vmul _mm_mul_pd
#define vfma(a, b, c) _mm_add_pd(_mm_mul_pd(a, b), c)
#define vfms(a, b, c) _mm_sub_pd(_mm_mul_pd(a, b), c)
#define vsqrt _mm_sqrt_pd
#define vmax _mm_max_pd
#define vfirst _mm_cvtsd_f64
#define vload_first(p, n) _mm_load_sd(p)
#define vload_floats(p) _mm_cvtps_pd(_mm_castsi128_ps(_mm_loadl_epi64((const __m128i *)(p))))
#define vload_first_floats(p, n) _mm_set_sd(*(p))
#define vstore_floats(p, a) _mm_storel_epi64((__m128i *)(p), _mm_castps_si128(_mm_cvtpd_ps(a)))
#define vdiv _mm_div_pd
#define vround_to_float(a) _mm_cvtps_pd(_mm_cvtpd_ps(a))
#define fload(p) _mm_castps_pd(_mm_loadu_ps(p))
#define fstore(p, a) _mm_storeu_ps(p, _mm_castpd_ps(a))
#define fset(x) _mm_castps_pd(_mm_set1_ps(x))
#define fplus(a, b) _mm_castps_pd(_mm_add_ps(_mm_castpd_ps(a), _mm_castpd_ps(b)))
#define ftimes(a, b) _mm_castps_pd(_mm_mul_ps(_mm_castpd_ps(a), _mm_castpd_ps(b)))
static CYTHON_INLINE double vsum(vec a) { return _mm_cvtsd_f64(_mm_add_sd(a, _mm_unpackhi_pd(a, a))); }
static CYTHON_INLINE void vtranspose(vec *r) {
    vec low = _mm_unpacklo_pd(r[0], r[1]);
    r[1] = _mm_unpackhi_pd(r[0], r[1]);
    r[0] = low;
}

#elif defined(__aarch64__) || defined(_M_ARM64)
#include <arm_neon.h>
typedef float64x2_t vec;
enum { LANES = 2, REGISTERS = 32, HAS_FMA = 1 };
#define vload vld1q_f64
#define vstore vst1q_f64
#define vset vdupq_n_f64
#define vadd vaddq_f64
#define vsub vsubq_f64
#define vmul vmulq_f64
#define vfma(a, b, c) vfmaq_f64(c, a, b)
#define vfms(a, b, c) vfmaq_f64(vnegq_f64(c), a, b)
#define vsqrt vsqrtq_f64
#define vmax vmaxq_f64
#define vfirst(a) vgetq_lane_f64(a, 0)
#define vsum vaddvq_f64
#define vload_first(p, n) vsetq_lane_f64(*(p), vdupq_n_f64(0), 0)
#define vload_floats(p) vcvt_f64_f32(vld1_f32(p))
#define vload_first_floats(p, n) vload_first(p, n)
#define vstore_floats(p, a) vst1_f32(p, vcvt_f32_f64(a))
#define vdiv vdivq_f64
#define vround_to_float(a) vcvt_f64_f32(vcvt_f32_f64(a))
#define fload(p) vreinterpretq_f64_f32(vld1q_f32(p))
#define fstore(p, a) vst1q_f32(p, vreinterpretq_f32_f64(a))
#define fset(x) vreinterpretq_f64_f32(vdupq_n_f32(x))
#define fplus(a, b) vreinterpretq_f64_f32(vaddq_f32(vreinterpretq_f32_f64(a), vreinterpretq_f32_f64(b)))
#define ftimes(a, b) vreinterpretq_f64_f32(vmulq_f32(vreinterpretq_f32_f64(a), vreinterpretq_f32_f64(b)))
static CYTHON_INLINE void vtranspose(vec *r) {
    vec low = vzip1q_f64(r[0], r[1]);
    r[1] = vzip2q_f64(r[0], r[1]);
    r[0] = low;
}

#else
#error "linreg builds for x86-64 and 64-bit Arm"
#endif

/* Into the L2 cache, which streams memory faster and leaves L1 to the work in hand; `_near` is into L1. */
#if !defined(_MSC_VER)
#define prefetch(p) __builtin_prefetch(p, 0, 2)
#define prefetch_near(p) __builtin_prefetch(p)
#elif defined(_M_X64)
#define prefetch(p) _mm_prefetch((const char *)(p), _MM_HINT_T1)
#define prefetch_near(p) _mm_prefetch((const char *)(p), _MM_HINT_T0)
#else
#include <intrin.h>
#define prefetch(p) __prefetch(p)
#define prefetch_near(p) __prefetch(p)
#endif

#endif
