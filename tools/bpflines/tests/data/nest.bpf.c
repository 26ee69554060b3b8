/* A socket filter with nested inlined calls in two sections, a helper, and dead code. */
#include "sieve.h"

struct __sk_buff {
	unsigned int len;
};

static unsigned long (*const clock_ns)(void) = (void *)5; /* bpf_ktime_get_ns */
const volatile int never = 0;

static inline __attribute__((always_inline)) unsigned int twice(unsigned int hash,
								unsigned int divisor)
{
	hash = scramble(hash, divisor);
	return scramble(hash + 1, divisor);
}

static __attribute__((noinline)) unsigned int stir(unsigned int hash, unsigned int divisor)
{
#pragma clang loop unroll(disable)
	for (int round = 0; round < 20; round++)
		hash += twice(hash, divisor);
	return hash;
}

__attribute__((section("socket"))) int nest(struct __sk_buff *skb)
{
	unsigned int hash = skb->len;

	if (never)
		hash = twice(hash, skb->len | 5);
	hash += clock_ns();
	hash = twice(hash, skb->len | 3);
	return stir(hash, skb->len | 1) & 1;
}

__attribute__((section("license"))) char nest_license[] = "Dual MIT/GPL";
