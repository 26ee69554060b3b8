#include "base/process.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"

/* Files in memory stand in for pipes, so neither side ever waits for the other. */
struct streams {
	int fd[3];
};

static void streams_close(struct streams *streams)
{
	for (size_t i = 0; i < ARRAY_SIZE(streams->fd); i++) {
		if (streams->fd[i] >= 0)
			close(streams->fd[i]);
	}
}

static int streams_open(struct streams *streams, struct span input)
{
	for (size_t i = 0; i < ARRAY_SIZE(streams->fd); i++) {
		streams->fd[i] = memfd_create("gcnpatch", MFD_CLOEXEC);
		if (streams->fd[i] < 0)
			return -errno;
	}
	return pwrite(streams->fd[0], input.data, input.size, 0) == (ssize_t)input.size ? 0 : -EIO;
}

static int read_back(int fd, struct gcnpatch_buffer *buffer)
{
	off_t size = lseek(fd, 0, SEEK_END);

	if (size < 0)
		return -errno;
	*buffer = (struct gcnpatch_buffer){ xcalloc(size + 1, 1), size };
	return pread(fd, buffer->data, size, 0) == size ? 0 : -EIO;
}

static int spawn_and_wait(const char *const argv[], const struct streams *streams,
			  unsigned int seconds, int *status)
{
	const struct rlimit limit = { seconds, seconds };
	posix_spawn_file_actions_t actions;
	pid_t pid;
	int err;

	posix_spawn_file_actions_init(&actions);
	for (size_t i = 0; i < ARRAY_SIZE(streams->fd); i++)
		posix_spawn_file_actions_adddup2(&actions, streams->fd[i], i);
	err = posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (err)
		return -err;
	prlimit(pid, RLIMIT_CPU, &limit, NULL);
	return TEMP_FAILURE_RETRY(waitpid(pid, status, 0)) < 0 ? -errno : 0;
}

int process_run(const char *const argv[], struct span input, unsigned int seconds,
		struct process *process)
{
	CLEANUP(streams_close) struct streams streams = { { -1, -1, -1 } };
	int err = streams_open(&streams, input);

	if (!err)
		err = spawn_and_wait(argv, &streams, seconds, &process->status);
	if (!err)
		err = read_back(streams.fd[STDOUT_FILENO], &process->out);
	if (!err)
		err = read_back(streams.fd[STDERR_FILENO], &process->err);
	return err ? fail(-err, "cannot run %s: %s", argv[0], strerror(-err)) : 0;
}

void process_free(struct process *process)
{
	free(process->out.data);
	free(process->err.data);
}
