#include "preload/signals.h"

#include "preload/preload.h"

typedef void handler_with_info(int number, siginfo_t *info, void *context);

static struct stood_for {
	sighandler_t handler;
	bool is_known; /* the program has set this signal's action */
	bool is_one_shot;
} stood_for[NSIG];

static bool taken_over;

/* One call site for REAL(), which is thus resolved before any handler needs it. */
static __typeof__(sigaction) *real_sigaction(void)
{
	return REAL(sigaction);
}

static void on_signal(int number, siginfo_t *info, void *context);
static void on_signal_with_info(int number, siginfo_t *info, void *context);

/* The kernel has just put the default action back, which the signal must not get when it returns.
 */
static void shoot_again(int number, handler_with_info *ours)
{
	struct sigaction action;

	if (real_sigaction()(number, NULL, &action) || action.sa_handler != SIG_DFL)
		return;
	action.sa_sigaction = ours;
	action.sa_flags |= SA_SIGINFO;
	real_sigaction()(number, &action, NULL);
}

/* A program that chains to one of ours, having found it by a raw system call, may give no @info. */
static bool defer(int number, const siginfo_t *info, handler_with_info *ours)
{
	if (!signal_holds || !info || !signal_defer(info))
		return false;
	if (load_relaxed(&stood_for[number].is_one_shot))
		shoot_again(number, ours);
	return true;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	/* Handlers without SA_SIGINFO are known to read the other arguments all the same. */
	if (!defer(number, info, on_signal))
		((handler_with_info *)(void *)signals_handler(number))(number, info, context);
}

static void on_signal_with_info(int number, siginfo_t *info, void *context)
{
	if (!defer(number, info, on_signal_with_info))
		((handler_with_info *)(void *)signals_handler(number))(number, info, context);
}

static bool is_ours(const struct sigaction *action)
{
	return action->sa_sigaction == on_signal || action->sa_sigaction == on_signal_with_info;
}

/* A fault cannot wait: the instruction would only run again. */
static bool may_wait(int number)
{
	return number != SIGSEGV && number != SIGBUS && number != SIGILL && number != SIGFPE &&
	       number != SIGTRAP && number != SIGSYS && number != SIGABRT;
}

/* If another thread sets the action meanwhile, we displace that, and so go on with it instead. */
static void stand_in_front(int number)
{
	struct sigaction expected, wanted, displaced;

	if (real_sigaction()(number, NULL, &expected) || is_ours(&expected) ||
	    expected.sa_handler == SIG_DFL || expected.sa_handler == SIG_IGN)
		return;
	for (wanted = expected;; expected = wanted, wanted = displaced) {
		if (!is_ours(&wanted) && wanted.sa_handler != SIG_DFL &&
		    wanted.sa_handler != SIG_IGN) {
			store_release(&stood_for[number].handler, wanted.sa_handler);
			store_relaxed(&stood_for[number].is_one_shot,
				      wanted.sa_flags & SA_RESETHAND);
			wanted.sa_sigaction =
				wanted.sa_flags & SA_SIGINFO ? on_signal_with_info : on_signal;
			wanted.sa_flags |= SA_SIGINFO;
		}
		if (real_sigaction()(number, &wanted, &displaced) ||
		    displaced.sa_handler == expected.sa_handler)
			return;
	}
}

void signals_note_action(int number)
{
	if (number <= 0 || number >= NSIG || !may_wait(number))
		return;
	/* Pairs with signals_take_over(): either it sees this signal, or we see that it has run. */
	exchange(&stood_for[number].is_known, true);
	if (load_relaxed(&taken_over))
		stand_in_front(number);
}

void signals_take_over(void)
{
	if (exchange(&taken_over, true))
		return;
	for (int number = 1; number < NSIG; number++)
		if (load_relaxed(&stood_for[number].is_known))
			stand_in_front(number);
}

sighandler_t signals_handler(int number)
{
	return number > 0 && number < NSIG ? load_acquire(&stood_for[number].handler) : NULL;
}

void signals_disguise(struct sigaction *action, sighandler_t handler)
{
	if (!is_ours(action))
		return;
	if (action->sa_sigaction == on_signal)
		action->sa_flags &= ~SA_SIGINFO;
	action->sa_handler = handler;
}
