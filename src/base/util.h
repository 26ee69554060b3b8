/* Integer types, and the small macros that every file needs. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t s32;
typedef int64_t s64;

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n) (1U << (n))
#define container_of(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))
#define offsetofend(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define __cold __attribute__((cold, noinline))
#define __noinline __attribute__((noinline))
/* For the data path: inlines all that the function calls in its own file. */
#define __flatten __attribute__((flatten))
#define __printf(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define __cacheline __attribute__((aligned(CACHE_LINE_BYTES)))
/* The preload library is there from the start, so its thread variables need no call to find. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define PAGE_BYTES 4096UL
#define CACHE_LINE_BYTES 64

/* Each evaluates its arguments twice. */
/* Each argument is read once, since another process may be changing it. @id lets them nest. */
#define pick_as(x, op, y, id)                                                \
	({                                                                   \
		__typeof__(1 ? (x) : (y)) left_##id = (x), right_##id = (y); \
		left_##id op right_##id ? left_##id : right_##id;            \
	})
#define pick_once(x, op, y, id) pick_as(x, op, y, id)
#define min(x, y) pick_once(x, <, y, __COUNTER__)
#define max(x, y) pick_once(x, >, y, __COUNTER__)

/* Accesses to words that another thread or process may touch at the same time. */
#define load_relaxed(p) __atomic_load_n(p, __ATOMIC_RELAXED)
#define load_acquire(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define store_relaxed(p, v) __atomic_store_n(p, v, __ATOMIC_RELAXED)
#define store_release(p, v) __atomic_store_n(p, v, __ATOMIC_RELEASE)
#define add_relaxed(p, v) ((void)__atomic_fetch_add(p, v, __ATOMIC_RELAXED))
/* These three are full barriers. */
#define exchange(p, v) ({ __atomic_exchange_n(p, v, __ATOMIC_SEQ_CST); })
#define compare_exchange(p, old, new) __sync_bool_compare_and_swap(p, old, new)
#define full_barrier() __atomic_thread_fence(__ATOMIC_SEQ_CST)
/* Enough between a thread and its own signal handlers. */
#define compiler_barrier() __asm__ volatile("" ::: "memory")

static inline bool is_power_of_2(u64 n)
{
	return n && !(n & (n - 1));
}

static inline u64 round_up_power_of_2(u64 n)
{
	return n <= 1 ? 1 : 1ULL << (64 - __builtin_clzll(n - 1));
}

/* @alignment is a power of two. */
static inline u64 align_up(u64 n, u64 alignment)
{
	return (n + alignment - 1) & ~(alignment - 1);
}

static inline u64 div_round_up(u64 n, u64 divisor)
{
	return (n + divisor - 1) / divisor;
}

/* Whether [start, start + length) lies within [base, base + size), without overflow. */
static inline bool range_contains(u64 base, u64 size, u64 start, u64 length)
{
	return start >= base && start - base <= size && length <= size - (start - base);
}

static inline void *u64_to_ptr(u64 address)
{
	return (void *)(uintptr_t)address;
}

static inline void cpu_relax(void)
{
#if defined(__x86_64__) && !defined(__CHECKER__)
	__builtin_ia32_pause();
#endif
}
