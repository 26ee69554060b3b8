#include "wire/crc32.h"

#if defined(__x86_64__) && !defined(__CHECKER__)
#include <cpuid.h>
#include <immintrin.h>
#define HAS_FOLDING
#endif

/* Polynomials are reflected: the highest bit is x^0. */
#define POLYNOMIAL 0xedb88320U
#define X_TO_THE_0 BIT(31)
#define X_TO_THE_1 BIT(30)
#define X_INVERSE (POLYNOMIAL << 1 | 1)

#define FOLD_BYTES 64

/* Row N says what a byte adds to the remainder when N more follow it. */
static u32 table[8][256];
static u64 by_64_bytes[2], by_16_bytes[2];
static bool is_ready, can_fold;

static u32 times_x(u32 a)
{
	return a >> 1 ^ (a & 1 ? POLYNOMIAL : 0);
}

static u32 multiply(u32 a, u32 b)
{
	u32 product = 0;

	for (; a; a <<= 1, b = times_x(b))
		product ^= a & X_TO_THE_0 ? b : 0;
	return product;
}

static u32 power(u32 base, u64 exponent)
{
	u32 result = X_TO_THE_0;

	for (; exponent; exponent >>= 1, base = multiply(base, base))
		if (exponent & 1)
			result = multiply(result, base);
	return result;
}

/* What moves the two halves of 128 bits on by so many. */
static void make_factors(u64 factors[2], u32 bits)
{
	factors[0] = (u64)power(X_TO_THE_1, bits + 32) << 1;
	factors[1] = (u64)power(X_TO_THE_1, bits - 32) << 1;
}

/* Threads that come here together all store the same values. */
static __cold void prepare(void)
{
	for (u32 byte = 0; byte < 256; byte++) {
		u32 crc = byte;

		for (size_t row = 0; row < ARRAY_SIZE(table); row++) {
			for (int bit = 0; bit < 8; bit++)
				crc = times_x(crc);
			table[row][byte] = crc;
		}
	}
	make_factors(by_64_bytes, 512);
	make_factors(by_16_bytes, 128);
#ifdef HAS_FOLDING
	unsigned int unused, features = 0;

	__get_cpuid(1, &unused, &unused, &features, &unused);
	can_fold = features & bit_PCLMUL;
#endif
	store_release(&is_ready, true);
}

u32 crc32_add_by_table(u32 crc, const void *bytes, size_t size)
{
	const u8 *at = bytes;

	if (unlikely(!load_acquire(&is_ready)))
		prepare();
	for (; size >= 8; size -= 8, at += 8)
		crc = table[7][at[0] ^ (u8)crc] ^ table[6][at[1] ^ (u8)(crc >> 8)] ^
		      table[5][at[2] ^ (u8)(crc >> 16)] ^ table[4][at[3] ^ crc >> 24] ^
		      table[3][at[4]] ^ table[2][at[5]] ^ table[1][at[6]] ^ table[0][at[7]];
	for (; size; size--)
		crc = crc >> 8 ^ table[0][*at++ ^ (u8)crc];
	return crc;
}

#ifdef HAS_FOLDING
#define __pclmul __attribute__((target("pclmul")))

static inline __m128i load(const void *at)
{
	return _mm_loadu_si128(at);
}

static inline __pclmul __m128i fold(__m128i sum, __m128i factors, __m128i next)
{
	return _mm_clmulepi64_si128(sum, factors, 0x00) ^ _mm_clmulepi64_si128(sum, factors, 0x11) ^
	       next;
}

/* Folds the bytes into 16 that leave the same remainder. The table does the rest. */
static __pclmul u32 add_by_folding(u32 crc, const u8 *at, size_t size)
{
	__m128i a = load(at) ^ _mm_cvtsi32_si128(crc), b = load(at + 16);
	__m128i c = load(at + 32), d = load(at + 48), factors = load(by_64_bytes);
	const u8 *end = at + size;

	for (at += FOLD_BYTES; end - at >= FOLD_BYTES; at += FOLD_BYTES) {
		a = fold(a, factors, load(at));
		b = fold(b, factors, load(at + 16));
		c = fold(c, factors, load(at + 32));
		d = fold(d, factors, load(at + 48));
	}
	factors = load(by_16_bytes);
	a = fold(fold(fold(a, factors, b), factors, c), factors, d);
	for (; end - at >= 16; at += 16)
		a = fold(a, factors, load(at));
	return crc32_add_by_table(crc32_add_by_table(0, &a, sizeof(a)), at, end - at);
}
#endif

u32 crc32_add(u32 crc, const void *bytes, size_t size)
{
#ifdef HAS_FOLDING
	if (size >= FOLD_BYTES && load_acquire(&is_ready) && can_fold)
		return add_by_folding(crc, bytes, size);
#endif
	return crc32_add_by_table(crc, bytes, size);
}

/* Packets come in runs of one length. */
u32 crc32_rewind(u32 crc, size_t size)
{
	static u64 cached = X_TO_THE_0;
	u64 factor = load_relaxed(&cached);

	if (factor >> 32 != size) {
		factor = (u64)size << 32 | power(X_INVERSE, 8 * size);
		store_relaxed(&cached, factor);
	}
	return multiply(crc, factor);
}
