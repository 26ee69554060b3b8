#include "preload/pin/hold.h"

#include "base/clock.h"
#include "engine/helper.h"
#include "mem/access.h"
#include "mem/view.h"
#include "preload/pin/books.h"
#include "preload/pin/pin.h"
#include "preload/pin/remap.h"
#include "preload/pin/resume.h"

#include <gnu/libc-version.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

/* Looking through all mappings takes at most one part in so many of the time. */
#define SURVEY_SHARE 20

/* ThreadSanitizer takes locks of its own in libc's string functions, which a held thread may have.
 */
extern void __tsan_init(void) __attribute__((weak));

static int (*start_tracer)(const struct hold_request *request);
static struct thread_slot *section;
static unsigned long programs_ptracer;
static bool is_forbidden, is_watched;
static int tracer = -1;

void pins_init(int (*start)(const struct hold_request *request))
{
	start_tracer = start;
	ring_keeper = &pinned_pages_keeper;
}

void pins_forbid(bool is_watcher)
{
	store_relaxed(&is_forbidden, true);
	if (is_watcher)
		store_relaxed(&is_watched, true);
}

void pins_note_ptracer(unsigned long pid)
{
	store_relaxed(&programs_ptracer, pid);
}

void mover_begin(void)
{
	helper_pause();
	section = section_enter();
}

void mover_end(void)
{
	section_leave(section);
	helper_resume();
}

/* Asynchronous, direct I/O goes on in the pages that it began with, whichever threads are held. */
static bool has_io_ring(void)
{
	static u64 next_survey;
	u64 start = clock_now();

	if (start < next_survey)
		return false;
	for (struct mapping it = {}; mappings_next_of_file(&books->maps, it.end, &it);)
		if (strstr(it.name, "[io_uring]") || strstr(it.name, "[aio]"))
			return true;
	next_survey = start + SURVEY_SHARE * (clock_now() - start);
	return false;
}

bool hold_is_allowed(void)
{
	if (!load_relaxed(&is_forbidden) && has_io_ring())
		pins_forbid(false);
	return !load_relaxed(&is_forbidden);
}

/* As io_uring does with the buffers that are registered with it. */
static void look_for_other_pins(void)
{
	struct lines status = { .fd = sys_open("/proc/thread-self/status", O_RDONLY) };
	const char *line;

	if (status.fd < 0)
		return;
	while ((line = lines_next(&status)) && strncmp(line, "VmPin:", strlen("VmPin:")) != 0)
		;
	if (line && strtoul(line + strlen("VmPin:"), NULL, 10))
		pins_forbid(false);
	sys_close(status.fd);
}

/* The folder has a link for each. This needs no descriptor. */
static u32 count_threads(void)
{
	struct stat tasks;

	return sys_call(newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0) ? 0 :
									      tasks.st_nlink - 2;
}

/* Under Yama the daemon must be named, in place of whoever the program has named. */
static int ask_for_tracer(struct hold_request *request)
{
	static struct mapping libc;
	const struct process *daemon = process_find(objects()->daemon);
	int fd;

	if (!libc.end)
		mappings_find(&books->maps, (uintptr_t)gnu_get_libc_version, &libc);
	request->libc_start = libc.start;
	request->libc_end = libc.end;
	request->resume_entry = (uintptr_t)resume_entry;
	request->resume_site = (uintptr_t)resume_site;

	fd = start_tracer(request);
	if (fd != -EPERM || !daemon || !pid_is_here(daemon->pid) ||
	    sys_call(prctl, PR_SET_PTRACER, (unsigned long)daemon->pid, 0UL, 0UL, 0UL))
		return fd;
	fd = start_tracer(request);
	sys_call(prctl, PR_SET_PTRACER, load_relaxed(&programs_ptracer), 0UL, 0UL, 0UL);
	return fd;
}

static enum unpinned hold_threads(void)
{
	struct hold_request request = { .spared = { sys_call(gettid),
						    load_relaxed(&self.process->tid) } };
	bool has_helper = request.spared[1] && request.spared[1] != request.spared[0] &&
			  process_is_alive(self.process);
	u32 threads = count_threads();

	if (threads == 1U + has_helper)
		return UNPINNED_NOTHING;
	if (!threads)
		return UNPINNED_KERNEL;
	/* A change to a mapping would wait for the thread that watches it. */
	if (load_relaxed(&is_watched))
		return UNPINNED_OTHER_HOLDER;
	tracer = __tsan_init ? -EPERM : ask_for_tracer(&request);
	if (tracer == -EMFILE || tracer == -ENFILE)
		return UNPINNED_LIMIT;
	return tracer < 0 ? UNPINNED_THREADS : UNPINNED_NOTHING;
}

/* The next hold would fail if this one had yet to let go. */
static void release_threads(void)
{
	char byte = 0;

	if (tracer < 0)
		return;
	sys_call(sendto, tracer, &byte, 1L, MSG_NOSIGNAL, NULL, 0);
	while (sys_read(tracer, &byte, 1) == -EINTR)
		;
	sys_close(tracer);
	tracer = -1;
}

bool hold_is_intact(void)
{
	struct pollfd socket = { .fd = tracer, .events = POLLIN };

	return tracer < 0 || !sys_call(ppoll, &socket, 1, &(struct timespec){}, NULL, 0);
}

#if defined(__x86_64__) && !defined(__CHECKER__)

void call_on_stack(void *arg, void (*work)(void *arg), void *top);

__asm__(".text\n"
	".hidden call_on_stack; .globl call_on_stack\n"
	"call_on_stack:\n"
	".cfi_startproc\n"
	"	push %rbp\n"
	".cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
	"	mov %rsp, %rbp\n"
	".cfi_def_cfa_register %rbp\n"
	"	mov %rdx, %rsp; call *%rsi; leave\n"
	".cfi_def_cfa %rsp, 8\n"
	"	ret\n"
	".cfi_endproc\n");

#define HAS_OWN_STACK true

#else

#define call_on_stack(arg, work, top) work(arg)
#define HAS_OWN_STACK false

#endif

/* The caller's stack may be among the pages that move. */
static void run_on_own_stack(void (*work)(void *arg), void *arg)
{
	u64 all = UINT64_MAX, before;

	sys_call(rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof(all));
	call_on_stack(arg, work, books->stack + sizeof(books->stack));
	sys_call(rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof(all));
}

void run_unheld(void (*work)(void *arg), void *arg)
{
	views_lock();
	run_on_own_stack(work, arg);
	views_unlock();
}

/* The copies are waited out first, since that may need the daemon, and a held thread its socket. */
enum unpinned hold_and_run(u64 start, u64 end, void (*work)(void *arg), void *arg)
{
	enum unpinned why;

	if (!HAS_OWN_STACK)
		return UNPINNED_KERNEL;
	memory_close_range(start, end);
	views_lock();
	why = hold_threads();
	if (!why) {
		look_for_other_pins();
		/* What was read of the mappings while they could change is read again. */
		mappings_begin(&books->maps, books->maps.text.fd);
		run_on_own_stack(work, arg);
	}
	release_threads();
	views_unlock();
	memory_open_range();
	return why;
}
