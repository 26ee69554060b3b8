/*
 * Runs a command under a seccomp filter.
 *
 * usage: verbs-confined docker | no-copies | no-ptrace | old-kernel COMMAND...
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_CALLS 32
#define PROCMAP_QUERY_REQUEST 0xc0686611

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define UNLESS(value, skip) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, skip)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

static const struct profile {
	const char *name;
	int forbidden[MOST_CALLS];
	int error_of_query;
} profiles[] = {
	/* Of what Docker's default profile refuses, all that concerns memory and other processes.
	 */
	{ "docker", .forbidden = { SYS_userfaultfd, SYS_io_uring_setup, SYS_io_uring_enter,
				   SYS_io_uring_register, SYS_bpf, SYS_perf_event_open, SYS_kcmp,
				   SYS_pidfd_getfd, SYS_process_madvise, SYS_mbind, SYS_move_pages,
				   SYS_migrate_pages, SYS_get_mempolicy, SYS_set_mempolicy,
				   SYS_unshare, SYS_setns, SYS_mount, SYS_open_by_handle_at } },
	/* As Yama and some container runtimes do. */
	{ "no-copies", .forbidden = { SYS_process_vm_readv, SYS_process_vm_writev } },
	{ "no-ptrace", .forbidden = { SYS_ptrace } },
	/* Before Linux 6.11, mappings can only be read as text. */
	{ "old-kernel", .error_of_query = ENOTTY },
};

static int confine(const struct profile *profile)
{
	struct sock_filter rules[2 * MOST_CALLS + 6] = { LOAD(nr) }, *rule = rules + 1;

	for (const int *call = profile->forbidden; *call; call++) {
		*rule++ = (struct sock_filter)UNLESS(*call, 1);
		*rule++ = (struct sock_filter)RETURN(SECCOMP_RET_ERRNO | EPERM);
	}
	if (profile->error_of_query) {
		*rule++ = (struct sock_filter)UNLESS(SYS_ioctl, 3);
		*rule++ = (struct sock_filter)LOAD(args[1]);
		*rule++ = (struct sock_filter)UNLESS(PROCMAP_QUERY_REQUEST, 1);
		*rule++ = (struct sock_filter)RETURN(SECCOMP_RET_ERRNO | profile->error_of_query);
	}
	*rule++ = (struct sock_filter)RETURN(SECCOMP_RET_ALLOW);
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){ rule - rules, rules });
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 2 && i < sizeof(profiles) / sizeof(*profiles); i++) {
		if (strcmp(argv[1], profiles[i].name) != 0)
			continue;
		if (!confine(&profiles[i]))
			execvp(argv[2], argv + 2);
		perror(argv[2]);
		return 127;
	}
	fputs("usage: verbs-confined PROFILE COMMAND..., as the top of its source says\n", stderr);
	return 125;
}
