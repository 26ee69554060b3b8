/* A socket filter for the tests that use the kernel, and for the manual's example. */
#include "sieve.h"

struct __sk_buff {
	unsigned int len;
};

static __attribute__((noinline)) unsigned int digest(unsigned int hash, unsigned int divisor)
{
#pragma clang loop unroll(disable)
	for (int round = 0; round < 300; round++)
		hash += scramble(hash, divisor);
	return hash;
}

__attribute__((section("socket"))) int sieve(struct __sk_buff *skb)
{
	unsigned int hash = digest(skb->len, skb->len | 3);

	return hash % 64 ? 0 : skb->len;
}

__attribute__((section("license"))) char sieve_license[] = "Dual MIT/GPL";
