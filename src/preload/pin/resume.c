/*
 * This runs in the middle of a libc function, as if it were the kernel. So it keeps every register
 * that a system call does, and calls nothing of libc's.
 */
#include "preload/pin/resume.h"

#include "base/clock.h"
#include "ipc/tracer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#if defined(__x86_64__) && !defined(__CHECKER__)

/* The major number of /dev/zero and /dev/urandom, which give all that they are asked for. */
#define MEMORY_DEVICES 1
#define ERESTARTSYS 512

struct call {
	long args[6];
	u64 frame_pointer;
	struct resume_frame frame;
};

struct outcome {
	long result;
	long was_held; /* and no handler has run, so the call may have to go on */
};

long resume_call(struct call *call, long probe);
struct outcome resume_syscall(long number, const long *args);

/* The tracer restarts a thread at the instruction before resume_entry or resume_site. */
__asm__(".text\n"
	".hidden resume_entry, resume_site, resume_syscall\n"
	".globl resume_entry, resume_site, resume_syscall\n"
	".cfi_startproc\n"
	".cfi_def_cfa %rsp, 152; .cfi_offset %rip, -152\n"
	"	nop; syscall\n"
	"resume_entry:\n"
	"	push %rbp\n"
	".cfi_def_cfa_offset 160; .cfi_offset %rbp, -160\n"
	"	mov %rsp, %rbp\n"
	".cfi_def_cfa_register %rbp\n"
	"	push %r9; push %r8; push %r10; push %rdx; push %rsi; push %rdi\n"
	"	mov %rsp, %rdi; mov %rax, %rsi\n"
	"	sub $512, %rsp; and $-64, %rsp; fxsave64 (%rsp)\n"
	"	call resume_call\n"
	"	fxrstor64 (%rsp); lea -48(%rbp), %rsp\n"
	"	pop %rdi; pop %rsi; pop %rdx; pop %r10; pop %r8; pop %r9; pop %rbp\n"
	".cfi_def_cfa %rsp, 152; .cfi_restore %rbp\n"
	"	mov (%rsp), %rcx; lea 152(%rsp), %rsp\n"
	".cfi_def_cfa_offset 0; .cfi_register %rip, %rcx\n"
	"	jmp *%rcx\n"
	".cfi_endproc\n"

	/* If the thread is held here, the tracer puts the call's result in r12. */
	"resume_syscall:\n"
	".cfi_startproc\n"
	"	push %r12\n"
	".cfi_def_cfa_offset 16; .cfi_offset %r12, -16\n"
	"	xor %r12d, %r12d; mov %rdi, %rax\n"
	"	mov (%rsi), %rdi; mov 16(%rsi), %rdx; mov 24(%rsi), %r10\n"
	"	mov 32(%rsi), %r8; mov 40(%rsi), %r9; mov 8(%rsi), %rsi\n"
	"	syscall\n"
	"resume_site:\n"
	"	xor %edx, %edx; test %r12, %r12; jz 1f\n"
	"	cmp $-4, %rax; setne %dl; mov %r12, %rax\n"
	"1:	pop %r12\n"
	".cfi_def_cfa_offset 8\n"
	"	ret\n"
	".cfi_endproc\n");

_Static_assert(RESUME_RED_ZONE + sizeof(struct resume_frame) == 152 && EINTR == 4,
	       "the assembly knows these");

#define ask(name, ...) resume_syscall(SYS_##name, (long[6]){ __VA_ARGS__ })

static u64 now(void)
{
	struct timespec time = {};

	ask(clock_gettime, CLOCK_MONOTONIC, (long)&time);
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static struct timespec time_until(u64 deadline)
{
	return ns_to_timespec(deadline - min(now(), deadline));
}

/* How long it has waited already is not known, so the timeout is late by as much, once. */
static long finish_timed(const struct call *call)
{
	long number = call->frame.number, args[6];
	int at = number == SYS_rt_sigtimedwait ? 2 : 3;
	bool in_ms = number == SYS_epoll_wait || number == SYS_epoll_pwait;
	const struct timespec *given = u64_to_ptr(call->args[at]);
	struct outcome last;
	u64 deadline = NEVER;

	if (in_ms && (int)call->args[at] >= 0)
		deadline = now() + (int)call->args[at] * NS_PER_MS;
	else if (!in_ms && given && given->tv_sec < INT32_MAX)
		deadline = now() + given->tv_sec * NS_PER_S + given->tv_nsec;
	do {
		struct timespec left = time_until(deadline);

		for (int i = 0; i < 6; i++)
			args[i] = call->args[i];
		if (deadline != NEVER)
			args[at] = in_ms ? left.tv_sec * 1000 +
						   (long)div_round_up(left.tv_nsec, NS_PER_MS) :
					   (long)&left;
		last = resume_syscall(number, args);
	} while (last.was_held && last.result == -EINTR);
	return last.result;
}

static long socket_option(long fd, int name, void *value, socklen_t size)
{
	return ask(getsockopt, fd, SOL_SOCKET, name, (long)value, (long)&size).result;
}

/* A socket with a timeout is not restarted by the kernel. ppoll() is, with the time that is left.
 */
static struct outcome call_when_ready(long number, const long *args)
{
	bool sends = resume_kind_of(number) == RESUME_SEND;
	struct pollfd file = { .fd = args[0], .events = sends ? POLLOUT : POLLIN };
	struct timeval timeout = {};
	struct timespec left;
	long ready = 1;

	if (number != SYS_getrandom)
		socket_option(file.fd, sends ? SO_SNDTIMEO : SO_RCVTIMEO, &timeout,
			      sizeof(timeout));
	left = (struct timespec){ timeout.tv_sec, timeout.tv_usec * 1000 };
	if (left.tv_sec || left.tv_nsec)
		ready = ask(ppoll, (long)&file, 1, (long)&left).result;
	return ready > 0 ? resume_syscall(number, args) :
			   (struct outcome){ ready ?: -EAGAIN, false };
}

static long flags_of(const struct call *call)
{
	if (call->frame.number == SYS_sendto || call->frame.number == SYS_recvfrom ||
	    call->frame.number == SYS_sendmmsg || call->frame.number == SYS_recvmmsg)
		return call->args[3];
	return call->frame.number == SYS_sendmsg || call->frame.number == SYS_recvmsg ?
		       call->args[2] :
		       0;
}

/* The call that moves the rest of a transfer; or -1, if this one may rightly be short. */
static long call_for_rest(const struct call *call)
{
	long number = call->frame.number, fd = call->args[0], flags = flags_of(call);
	bool sends = resume_kind_of(number) == RESUME_SEND;
	struct stat status;
	int type = 0;

	if (number == SYS_getrandom)
		return number;
	status.st_mode = status.st_rdev = 0;
	if (ask(fstat, fd, (long)&status).result)
		return -1;
	if (S_ISCHR(status.st_mode) && status.st_rdev >> 8 == MEMORY_DEVICES)
		return sends ? SYS_write : SYS_read;
	if (flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB) ||
	    ask(fcntl, fd, F_GETFL).result & O_NONBLOCK)
		return -1;
	if (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode))
		return sends ? SYS_write : -1;
	if (socket_option(fd, SO_TYPE, &type, sizeof(type)) || type != SOCK_STREAM)
		return -1;
	if (sends)
		return SYS_sendto;
	return flags & MSG_WAITALL ? SYS_recvfrom : -1;
}

/* Returns how many buffers the call has. */
static long find_buffers(const struct call *call, struct iovec *only, const struct iovec **buffers)
{
	const struct msghdr *message = u64_to_ptr(call->args[1]);
	int at = call->frame.number == SYS_getrandom ? 0 : 1;

	switch (call->frame.number) {
	case SYS_readv:
	case SYS_writev:
		*buffers = u64_to_ptr(call->args[1]);
		return call->args[2];
	case SYS_sendmsg:
	case SYS_recvmsg:
		*buffers = message->msg_iov;
		return message->msg_iovlen;
	default:
		*only = (struct iovec){ u64_to_ptr(call->args[at]), call->args[at + 1] };
		*buffers = only;
		return 1;
	}
}

/* As in the kernel, an error or a signal after some bytes only ends the transfer. */
static long finish_transfer(const struct call *call, long done)
{
	long number = call_for_rest(call), flags = flags_of(call) & ~MSG_FASTOPEN;
	const struct iovec *buffer;
	struct iovec only;
	long count = number < 0 ? 0 : find_buffers(call, &only, &buffer);

	for (u64 skip = done; count;) {
		long at = (long)buffer->iov_base + skip, left = buffer->iov_len - skip;
		struct outcome last;

		if (skip >= buffer->iov_len) {
			skip -= buffer++->iov_len;
			count--;
			continue;
		}
		last = number == SYS_getrandom ?
			       ask(getrandom, at, left, call->args[2]) :
			       call_when_ready(number, (long[6]){ call->args[0], at, left,
								  flags | MSG_NOSIGNAL });
		done += max(last.result, 0);
		skip += max(last.result, 0);
		if (last.result < left && !last.was_held)
			break;
	}
	return done;
}

/* For the calls that count a file's bytes, or messages. recvmmsg() leaves its error to the next. */
static long finish_count(const struct call *call, long done)
{
	bool is_file = call->frame.number == SYS_sendfile;
	long args[6], at = is_file ? 3 : 2, all = is_file ? call->args[at] : (u32)call->args[at];
	struct outcome last = { 0, true };

	if (flags_of(call) & (MSG_DONTWAIT | MSG_WAITFORONE) ||
	    ask(fcntl, call->args[0], F_GETFL).result & O_NONBLOCK)
		return done;
	while (done < all && (last.was_held || last.result == -ERESTARTSYS)) {
		for (int i = 0; i < 6; i++)
			args[i] = call->args[i];
		args[at] = all - done;
		args[1] += is_file ? 0 : done * sizeof(struct mmsghdr);
		last = call_when_ready(call->frame.number, args);
		done += max(last.result, 0);
	}
	return done;
}

/* @probe is -EINTR if a signal's handler has run since the thread was held. */
__attribute__((used)) long resume_call(struct call *call, long probe)
{
	struct outcome last = { call->frame.result, probe != -EINTR };
	long number = call->frame.number;

	if (last.was_held && resume_kind_of(number) == RESUME_TIMED)
		return finish_timed(call);
	while (last.was_held && last.result == -EINTR)
		last = call_when_ready(number, call->args);
	if (!last.was_held || last.result <= 0 || number == SYS_accept || number == SYS_accept4)
		return last.result;
	if (number == SYS_sendfile || number == SYS_sendmmsg || number == SYS_recvmmsg)
		return finish_count(call, last.result);
	return finish_transfer(call, last.result);
}

#else

const char resume_entry[1], resume_site[1];

#endif
