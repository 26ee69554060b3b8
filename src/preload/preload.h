/*
 * libibweave.so: what every file that interposes on libc needs.
 *
 * The library is loaded into every program under `ibweave run`, most of which never touch RDMA.
 * An interposer must pass such calls on untouched, quickly, and without opening anything.
 */
#pragma once

#include "ipc/paths.h"
#include "net/fabric.h"

#include <dlfcn.h>

/* All else in the library is hidden. */
#define EXPORT __attribute__((visibility("default")))

/* Another name that libc exports for an interposed function, such as open64. */
#define EXPORT_ALIAS(name, function) \
	__asm__(".globl " #name "\n.type " #name ", %function\n.set " #name ", " #function)

struct real_function {
	const char *name, *version;
	void *address;
};

/* For calls that come before our constructor, and for libraries that are loaded after it. */
void *real_look_up(struct real_function *real);

/* The function that the program would have called without us. */
#define REAL(function) REAL_VERSION(function, NULL)

#define REAL_VERSION(function, version)                                                          \
	({                                                                                       \
		static struct real_function real_                                                \
			__attribute__((section("real_functions"),                                \
				       aligned(sizeof(void *)))) = { #function, version, NULL }; \
                                                                                                 \
		(__typeof__(function) *)(load_relaxed(&real_.address) ?: real_look_up(&real_));  \
	})

/* For an interposer whose call of the real function must be a jump, in any build. */
#ifdef __clang__
#define ENDS_IN_JUMP
#define JUMP __attribute__((musttail)) return
#else
#define ENDS_IN_JUMP __attribute__((optimize("O2", "optimize-sibling-calls")))
#define JUMP return
#endif

/* Turns a result or -errno into what libc returns. */
static inline long libc_result(long result)
{
	if (result >= 0)
		return result;
	errno = -result;
	return -1;
}

/* Where the program runs. It is read from the environment once, before main() can clear that. */
struct place {
	char fabric[FABRIC_NAME_MAX + 1];
	char host[HOST_NAME_BYTES];
	char adapter[16];		/* the one that SIM_HOST names, if any */
	u64 machine_memlock;		/* the RLIMIT_MEMLOCK that `ibweave run` had, or 0 */
	char folder[FABRIC_PATH_BYTES]; /* the fabric's */
	char root[FABRIC_PATH_BYTES + HOST_NAME_BYTES + 8]; /* the host's "sys" and "dev" */
};

/* NULL outside `ibweave run`. */
const struct place *place(void);
