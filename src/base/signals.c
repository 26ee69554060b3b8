#include "base/signals.h"

#include "base/sys.h"

#include <string.h>

#define FIRST_QUEUED_SIGNAL 32
#define MOST_DEFERRED 16

THREAD_LOCAL u32 signal_holds, signals_deferred;

/* As much of a siginfo_t as the kernel keeps. */
struct deferred {
	int number;
	u8 rest[44];
};

static THREAD_LOCAL struct deferred deferred[MOST_DEFERRED];

static u64 set_signal_mask(u64 mask)
{
	u64 before = 0;

	sys_call(rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof(mask));
	return before;
}

/* As in the kernel, only real-time signals wait more than once. */
static bool is_deferred(int number)
{
	for (u32 i = 0; number < FIRST_QUEUED_SIGNAL && i < signals_deferred; i++)
		if (deferred[i].number == number)
			return true;
	return false;
}

bool signal_defer(const siginfo_t *info)
{
	bool kept;
	u64 mask;

	if (!signal_holds)
		return false;
	mask = set_signal_mask(UINT64_MAX);
	kept = is_deferred(info->si_signo);
	if (!kept && signals_deferred < MOST_DEFERRED) {
		memcpy(&deferred[signals_deferred++], info, sizeof(*deferred));
		kept = true;
	}
	set_signal_mask(mask);
	return kept;
}

/* No handler runs before all have been sent, since one may never return. */
void signals_send_deferred(void)
{
	long pid = sys_call(getpid), tid = sys_call(gettid);
	u64 mask = set_signal_mask(UINT64_MAX);

	for (u32 i = 0; i < signals_deferred; i++) {
		siginfo_t info = {};

		memcpy(&info, &deferred[i], sizeof(*deferred));
		sys_call(rt_tgsigqueueinfo, pid, tid, info.si_signo, &info);
	}
	signals_deferred = 0;
	set_signal_mask(mask);
}
