/* The widest instruction set that both the CPU and the OS support: 0 baseline, 1 AVX2, 2 AVX-512. */
#if defined(__x86_64__) || defined(_M_X64)

#ifdef _MSC_VER
#include <immintrin.h>
#include <intrin.h>
static void read_cpuid(unsigned leaf, unsigned out[4]) { __cpuidex((int *)out, (int)leaf, 0); }
static unsigned saved_registers(void) { return (unsigned)_xgetbv(0); }
#else
#include <cpuid.h>
static void read_cpuid(unsigned leaf, unsigned out[4]) {
    __cpuid_count(leaf, 0, out[0], out[1], out[2], out[3]);
}
static unsigned saved_registers(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static int cpu_level(void) {
    const unsigned fma_osxsave_avx = 1u << 12 | 1u << 27 | 1u << 28;       /* leaf 1, ECX */
    const unsigned avx2 = 1u << 5;                                         /* leaf 7, EBX */
    const unsigned f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31; /* leaf 7, EBX */
    const unsigned ymm_state = 0x06, zmm_state = 0xe6;                     /* XCR0 */
    unsigned r[4];

    read_cpuid(0, r);
    if (r[0] < 7) return 0;
    read_cpuid(1, r);
    if (!has_all(r[2], fma_osxsave_avx) || !has_all(saved_registers(), ymm_state)) return 0;
    read_cpuid(7, r);
    if (!has_all(r[1], avx2)) return 0;
    return has_all(r[1], f_dq_bw_vl) && has_all(saved_registers(), zmm_state) ? 2 : 1;
}

#else
static int cpu_level(void) { return 0; }
#endif
