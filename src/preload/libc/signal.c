/* Interposers: the calls that set what a signal does. */
#include "preload/preload.h"
#include "preload/signals.h"

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	sighandler_t before = signals_handler(number);
	int result = REAL(sigaction)(number, action, old);

	if (!result && old)
		signals_disguise(old, before);
	if (!result && action)
		signals_note_action(number);
	return result;
}

static sighandler_t set_handler(sighandler_t (*set)(int number, sighandler_t handler), int number,
				sighandler_t handler)
{
	sighandler_t before = signals_handler(number);
	struct sigaction old = { .sa_handler = set(number, handler) };

	if (old.sa_handler == SIG_ERR)
		return SIG_ERR;
	signals_disguise(&old, before);
	signals_note_action(number);
	return old.sa_handler;
}

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
	return set_handler(REAL(signal), number, handler);
}
EXPORT_ALIAS(bsd_signal, signal);
EXPORT_ALIAS(ssignal, signal);

/* What signal() is in a program that is compiled as plain ISO C. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
	return set_handler(REAL(__sysv_signal), number, handler);
}
EXPORT_ALIAS(sysv_signal, __sysv_signal);

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
EXPORT sighandler_t sigset(int number, sighandler_t handler)
{
	return set_handler(REAL(sigset), number, handler);
}
