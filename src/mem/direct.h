/*
 * Touching pinned pages with the processor's own instructions, in a way that can be revoked.
 *
 * Each access is a restartable sequence (rseq) that starts by checking that nothing has been
 * revoked. The kernel abandons the sequence when its thread is stopped or loses the core, so the
 * thread checks again before it goes on. That is what a poisoned iovec does for a system call
 * (shm/slot.h).
 *
 * Errors: -EAGAIN, as in mem/access.h; -ENOSYS, a system call must do it.
 */
#pragma once

#include "mem/access.h"

#include <linux/rseq.h>

/* Of libc's struct rseq from the thread pointer; or 0, if it has registered none. */
extern long direct_rseq_offset;
extern bool direct_has_avx;

void direct_init(void);

#if defined(__x86_64__) && !defined(__CHECKER__)

/* Single-stepping abandons a sequence for ever. */
#define DIRECT_MOST_ABORTS 64

/* The signature that glibc registers stands in front of the abort handler, inside a `ud1`. */
#define SEQUENCE(instructions)                \
	".pushsection __rseq_cs, \"aw\"\n"    \
	".balign 32\n"                        \
	"9: .long 0, 0\n"                     \
	".quad 1f, 2f - 1f, 3f\n"             \
	".popsection\n"                       \
	"lea 9b(%%rip), %%rdx\n"              \
	"mov %%rdx, %%fs:%c[cs](%[rseq])\n"   \
	"1: cmp %[seen], %[revocations]\n"    \
	"jne 3f\n" instructions "2: jmp 4f\n" \
	".byte 0x0f, 0xb9, 0x3d\n"            \
	".long 0x53053053\n"                  \
	"3: movb $1, %[aborted]\n"            \
	"4:\n"

#define SEQUENCE_INPUTS(thread)                                                   \
	[rseq] "r"(direct_rseq_offset), [cs] "i"(offsetof(struct rseq, rseq_cs)), \
		[seen] "r"((thread)->revocations), [revocations] "m"(objects()->revocations)

static inline bool direct_is_usable(void)
{
	s32 cpu;

	__asm__("mov %%fs:%c2(%1), %0"
		: "=r"(cpu)
		: "r"(direct_rseq_offset), "i"(offsetof(struct rseq, cpu_id)));
	return likely(direct_rseq_offset && cpu >= 0);
}

/*
 * Copies from byte *@done on, which it advances. It may store a byte more than once. `rep movsb`
 * would be shorter, but takes five times as long on some processors if the two are not aligned
 * alike.
 */
static inline bool try_copy_narrow(const struct thread_slot *thread, void *to, const void *from,
				   u64 size, u64 *done)
{
	bool aborted = false;
	u64 at = *done;

	__asm__ volatile(
		SEQUENCE("cmp $16, %[size]; jb 13f\n"
			 "test %[at], %[at]; jnz 11f\n"
			 /* Up to where the target is aligned. */
			 "movups (%[from]), %%xmm0; movups %%xmm0, (%[to])\n"
			 "mov %[to], %%rdx; neg %%rdx; and $15, %%edx\n"
			 "mov %%rdx, %[at]; jmp 11f\n"
			 ".p2align 4\n"
			 "10: movups (%[from], %[at]), %%xmm0\n"
			 "movups 16(%[from], %[at]), %%xmm1\n"
			 "movups 32(%[from], %[at]), %%xmm2\n"
			 "movups 48(%[from], %[at]), %%xmm3\n"
			 "movups %%xmm0, (%[to], %[at]); movups %%xmm1, 16(%[to], %[at])\n"
			 "movups %%xmm2, 32(%[to], %[at]); movups %%xmm3, 48(%[to], %[at])\n"
			 "mov %%rdx, %[at]\n"
			 "11: lea 64(%[at]), %%rdx; cmp %[size], %%rdx; jbe 10b\n"
			 "12: lea 16(%[at]), %%rdx; cmp %[size], %%rdx; jae 15f\n"
			 "movups (%[from], %[at]), %%xmm0; movups %%xmm0, (%[to], %[at])\n"
			 "mov %%rdx, %[at]; jmp 12b\n"
			 /* Under 16 bytes: a word, and then bytes. */
			 "13: cmp $8, %[size]; jb 14f\n"
			 "mov (%[from]), %%rdx; mov %%rdx, (%[to])\n"
			 "mov -8(%[from], %[size]), %%rdx; mov %%rdx, -8(%[to], %[size])\n"
			 "jmp 2f\n"
			 "14: movb (%[from], %[at]), %%dl; movb %%dl, (%[to], %[at])\n"
			 "inc %[at]; cmp %[size], %[at]; jb 14b\n"
			 "jmp 2f\n"
			 "15: movups -16(%[from], %[size]), %%xmm0\n"
			 "movups %%xmm0, -16(%[to], %[size])\n")
		: [at] "+&r"(at), [aborted] "+&q"(aborted)
		: [to] "r"(to), [from] "r"(from), [size] "r"(size), SEQUENCE_INPUTS(thread)
		: "rdx", "xmm0", "xmm1", "xmm2", "xmm3", "cc", "memory");
	*done = min(at, size - 1);
	return !aborted;
}

/* The same with AVX, for all but the last 128 bytes at most. */
#define DIRECT_WIDE_FROM 2048

static inline bool try_copy_wide(const struct thread_slot *thread, void *to, const void *from,
				 u64 size, u64 *done)
{
	bool aborted = false;
	u64 at = *done;

	__asm__ volatile(
		SEQUENCE("test %[at], %[at]; jnz 11f\n"
			 "vmovups (%[from]), %%ymm0; vmovups %%ymm0, (%[to])\n"
			 "mov %[to], %%rdx; neg %%rdx; and $31, %%edx\n"
			 "mov %%rdx, %[at]; jmp 11f\n"
			 ".p2align 4\n"
			 "10: vmovups (%[from], %[at]), %%ymm0\n"
			 "vmovups 32(%[from], %[at]), %%ymm1\n"
			 "vmovups 64(%[from], %[at]), %%ymm2\n"
			 "vmovups 96(%[from], %[at]), %%ymm3\n"
			 "vmovups %%ymm0, (%[to], %[at]); vmovups %%ymm1, 32(%[to], %[at])\n"
			 "vmovups %%ymm2, 64(%[to], %[at]); vmovups %%ymm3, 96(%[to], %[at])\n"
			 "mov %%rdx, %[at]\n"
			 "11: lea 128(%[at]), %%rdx; cmp %[size], %%rdx; jb 10b\n") "vzeroupper"
		: [at] "+&r"(at), [aborted] "+&q"(aborted)
		: [to] "r"(to), [from] "r"(from), [size] "r"(size), SEQUENCE_INPUTS(thread)
		: "rdx", "xmm0", "xmm1", "xmm2", "xmm3", "cc", "memory");
	*done = at;
	return !aborted;
}

static inline bool try_copy(const struct thread_slot *thread, void *to, const void *from, u64 size,
			    u64 *done)
{
	if (size >= DIRECT_WIDE_FROM && direct_has_avx &&
	    !try_copy_wide(thread, to, from, size, done))
		return false;
	return try_copy_narrow(thread, to, from, size, done);
}

/* The store is the sequence's last instruction, so it is made exactly once. */
#define TRY_STORE(rdx)                                                                  \
	__asm__ volatile(SEQUENCE("mov (%[from]), %%" rdx "; mov %%" rdx ", (%[to])\n") \
			 : [aborted] "+&q"(aborted)                                     \
			 : [to] "r"(to), [from] "r"(from), SEQUENCE_INPUTS(thread)      \
			 : "rdx", "cc", "memory")

static inline bool try_store(const struct thread_slot *thread, void *to, const void *from, u32 size)
{
	bool aborted = false;

	if (likely(size == 8))
		TRY_STORE("rdx");
	else if (size == 4)
		TRY_STORE("edx");
	else if (size == 2)
		TRY_STORE("dx");
	else
		TRY_STORE("dl");
	return !aborted;
}

/* Sets *@old to what was there. */
#define TRY_SWAP(size)                                                               \
	__asm__ volatile(SEQUENCE("lock cmpxchg %" size "[new], (%[word])\n")        \
			 : "+&a"(*old), [aborted] "+&q"(aborted)                     \
			 : [word] "r"(word), [new] "r"(new), SEQUENCE_INPUTS(thread) \
			 : "rdx", "cc", "memory")

static inline bool try_swap(const struct thread_slot *thread, void *word, u32 size, u64 *old,
			    u64 new)
{
	bool aborted = false;

	if (size == sizeof(u64))
		TRY_SWAP("q");
	else
		TRY_SWAP("k");
	return !aborted;
}

#else

#define DIRECT_MOST_ABORTS 0
#define direct_is_usable() false
#define try_copy(thread, to, from, size, done) false
#define try_store(thread, to, from, size) false
#define try_swap(thread, word, size, old, new) false

#endif

/* What an abandoned sequence comes to: 0, to try again. */
static inline int direct_aborted(const struct thread_slot *thread, u32 *aborts)
{
	if (!memory_is_current(thread))
		return -EAGAIN;
	return ++*aborts > DIRECT_MOST_ABORTS ? -ENOSYS : 0;
}

/*
 * Copies @size bytes, which are not 0, between slot_begin_copy() and slot_end_copy(). The last word
 * lands last, and once. Returns 0, or an error with the bytes that are done in *@done.
 */
static inline int direct_copy(const struct thread_slot *thread, char *to, const char *from,
			      u64 size, u64 *done)
{
	u32 last = likely(size >= 8) ? 8 : BIT(31 - __builtin_clz(size)), aborts = 0;
	u64 body = size - last;
	int err = 0;

	*done = 0;
	for (u64 before = 0; body && unlikely(!try_copy(thread, to, from, body, done));
	     before = *done) {
		aborts = *done > before ? 0 : aborts;
		err = direct_aborted(thread, &aborts);
		if (err)
			return err;
	}
	*done = body;
	while (!err && unlikely(!try_store(thread, to + body, from + body, last)))
		err = direct_aborted(thread, &aborts);
	return err;
}

/* Likewise, replaces a word of 4 or 8 bytes with what @apply makes of it, and gives the old one. */
static inline int direct_update(const struct thread_slot *thread, void *word, u32 size,
				u64 (*apply)(const void *arg, u64 old), const void *arg, u64 *old)
{
	u64 guess = 0, done;
	u32 aborts = 0;
	int err = direct_copy(thread, (char *)&guess, word, size, &done);

	for (*old = guess; !err; guess = *old) {
		if (unlikely(!try_swap(thread, word, size, old, apply(arg, guess))))
			err = direct_aborted(thread, &aborts);
		else if (likely(*old == guess))
			break;
	}
	return err;
}
