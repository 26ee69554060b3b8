/*
 * The soak's supervisor: it starts the workers (lib/soak_worker.c), disturbs them, and checks that
 * all goes on and that the daemon keeps nothing. docs/limits.md has the method.
 */
#include "lib/soak_board.h"
#include "lib/work.h"

#include <dirent.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Fewer than the workers, so that some share an adapter. */
#define HOSTS 6
/* Two more, whose devices die. */
#define THREADED_HOSTS 2
#define KILLS_PER_AUDIT 10
#define COMPLETIONS_PER_STEP 600
#define NS_PER_MS 1000000ULL
#define HANG_NS (60000 * NS_PER_MS)
/* A stopped worker may hold a lock that all need. */
#define LONGEST_STOP_NS (100 * NS_PER_MS)
#define HEAP_SLACK_KIB 256
/* Numbers are handed out in turn, so the daemon touches ever more of some tables of fixed size. */
#define RESIDENT_SLACK_KIB(kills) (1024 + (long)(kills))

/* On a wire they are random, and soon touch all of the tables. */
#define WIRE_SLACK_KIB (20 << 10)
/* A lane's two sockets stay for its next owner, and a dead worker's child may hold one a while. */
#define WIRE_SLACK_DESCRIPTORS (2L * 3 * WORKERS)

/* Under --netdev there is one host, and an adapter stands for each of those. */
static bool is_on_wire;
static pid_t pids[WORKERS];
static int stopped = -1;
static char unplugged[32];
static uint64_t random_state;
static unsigned int kills, stops, execs, exits, device_deaths, audits;

static int host_of(int worker)
{
	return 1 + (is_threaded(worker) ? HOSTS + worker % THREADED_HOSTS : worker % HOSTS);
}

static void start_worker(int index)
{
	pid_t supervisor = getpid();
	char number[16], host[16];

	board->seats[index].started = false;
	pids[index] = fork();
	must(pids[index] >= 0);
	if (pids[index])
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	snprintf(number, sizeof(number), "%d", index);
	if (is_on_wire)
		snprintf(host, sizeof(host), "%d", host_of(index) - 1);
	else
		snprintf(host, sizeof(host), "host%d", host_of(index));
	/* libc's exec would keep it on this host, and `ibweave run` takes a lock. */
	setenv(is_on_wire ? "SOAK_ADAPTER" : "IBWEAVE_HOST", host, 1);
	if (getppid() == supervisor)
		syscall(SYS_execve, "/proc/self/exe",
			(char *[]){ "verbs-soak", "--worker", number, NULL }, environ);
	_exit(1);
}

/* Also reaps the children that dead workers have left to us. */
static void idle(uint64_t since, const char *awaited)
{
	int status;
	pid_t pid = waitpid(-1, &status, WNOHANG);

	if (board->failed)
		soak_fail("failed after %u kills, with --seed %" PRIu64, kills, board->seed);
	if (pid > 0 && status)
		soak_fail("process %d ended with status %#x", pid, status);
	if (now_ns() - since > HANG_NS)
		soak_fail("hang after %u kills: waited in vain for %s", kills, awaited);
	if (pid <= 0)
		usleep(1000);
}

static void kill_worker(int index)
{
	int status;

	board->seats[index].dying = true;
	must(!kill(pids[index], SIGKILL) && waitpid(pids[index], &status, 0) == pids[index]);
	if (status != SIGKILL)
		soak_fail("worker %d ended with status %#x", index, status);
	end_sessions_of(index);
	board->seats[index].dying = false;
	stopped = stopped == index ? -1 : stopped;
}

static void resume(void)
{
	must(stopped < 0 || !kill(pids[stopped], SIGCONT));
	stopped = -1;
}

static void stop_worker(int index)
{
	resume();
	must(!kill(pids[index], SIGSTOP));
	stopped = index;
	stops++;
}

static void await_started(int index, bool started, const char *awaited)
{
	for (uint64_t since = now_ns(); board->seats[index].started != started;)
		idle(since, awaited);
}

/* It calls exec in a signal handler, and so at any instruction. */
static void replace_worker(int index)
{
	struct seat *seat = &board->seats[index];

	resume();
	await_started(index, true, "a worker to start");
	seat->dying = true;
	seat->started = false;
	must(!kill(pids[index], SIGUSR1));
	await_started(index, true, "a worker to call exec");
	seat->dying = false;
	execs++;
}

/* It calls exit() in a signal handler, and cleans up in atexit(). */
static void interrupt_worker(int index)
{
	struct seat *seat = &board->seats[index];

	resume();
	await_started(index, true, "a worker to start");
	seat->dying = true;
	must(!kill(pids[index], SIGINT));
	for (uint64_t since = now_ns(); !kill(pids[index], 0);)
		idle(since, "a worker to exit");
	end_sessions_of(index);
	must(++seat->exits % 2 == 0);
	seat->dying = false;
	start_worker(index);
	exits++;
}

#define ibweave(...) output_of((char *[]){ "ibweave", __VA_ARGS__, NULL })

static const char *output_of(char **argv)
{
	static char output[1 << 16];
	int fd = memfd_create("output", MFD_CLOEXEC), status;
	posix_spawn_file_actions_t actions;
	ssize_t size;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO);
	must(!posix_spawnp(&pid, argv[0], &actions, NULL, argv, environ));
	must(waitpid(pid, &status, 0) == pid && !status);
	posix_spawn_file_actions_destroy(&actions);
	size = pread(fd, output, sizeof(output) - 1, 0);
	must(size >= 0);
	output[size] = '\0';
	close(fd);
	return output;
}

static void plug_in(void)
{
	if (board->flaps % 2) {
		ibweave("link", "up", unplugged);
		for (int i = 0; i < WORKERS; i++)
			board->seats[i].is_cut_off = false;
		board->flaps++;
	}
}

/* A host's cable cuts it off. A spine's makes the subnet manager find other routes. */
static void unplug(uint32_t choice)
{
	if (is_on_wire)
		snprintf(unplugged, sizeof(unplugged), "network:%u", 1 + choice % HOSTS);
	else if (choice < HOSTS)
		snprintf(unplugged, sizeof(unplugged), "host%u", 1 + choice);
	else
		snprintf(unplugged, sizeof(unplugged), "spine%u:%u", 1 + choice % 2,
			 1 + choice % 3);
	for (int i = 0; i < WORKERS; i++)
		board->seats[i].is_cut_off = choice < HOSTS && host_of(i) == 1 + (int)choice;
	board->flaps++;
	ibweave("link", "down", unplugged);
}

/* The host's workers close the device, and open it again once it is back. */
static void kill_device(int host)
{
	char name[96];

	resume();
	for (int i = 0; i < WORKERS; i++) {
		if (host_of(i) != host)
			continue;
		await_started(i, true, "a worker to start");
		board->seats[i].dying = board->seats[i].device_is_dead = true;
	}
	if (is_on_wire)
		snprintf(name, sizeof(name), "%s mlx5_%d", getenv("IBWEAVE_HOST"), host - 1);
	else
		snprintf(name, sizeof(name), "host%d", host);
	ibweave("fault", "add", "device-fatal", is_on_wire ? "--node" : "--host", name);
	for (int i = 0; i < WORKERS; i++)
		if (host_of(i) == host)
			await_started(i, false, "a worker to close its dead device");
	ibweave("fault", "clear");
	for (int i = 0; i < WORKERS; i++)
		board->seats[i].dying = board->seats[i].device_is_dead = false;
	device_deaths++;
}

static void let_work_happen(uint32_t completions)
{
	_Atomic uint64_t *plain = &board->counters[COUNT_COMPLETIONS];
	_Atomic uint64_t *threaded = &board->counters[COUNT_THREADED_COMPLETIONS];
	uint64_t plain_goal = *plain + completions, threaded_goal = *threaded + completions / 2;
	uint64_t since = now_ns();

	while (*plain < plain_goal || *threaded < threaded_goal) {
		if (now_ns() - since > LONGEST_STOP_NS)
			resume();
		idle(since, "any work to complete");
	}
}

static void disturb(void)
{
	uint32_t choice = random_below(&random_state, 18);
	uint32_t cable = random_below(&random_state, 2 * HOSTS);
	int victim = random_below(&random_state, WORKERS);

	let_work_happen(random_below(&random_state, COMPLETIONS_PER_STEP));
	if (choice < 6) {
		kill_worker(victim);
		start_worker(victim);
		kills++;
	} else if (choice < 13) {
		stop_worker(victim);
	} else if (choice == 13) {
		replace_worker(victim);
	} else if (choice >= 16 && is_threaded(victim)) {
		if (choice == 16)
			interrupt_worker(victim);
		else
			kill_device(host_of(victim));
	} else if (board->flaps % 2) {
		plug_in();
	} else if (choice == 14) {
		unplug(cable);
	}
}

static bool has_worked(int from, int to)
{
	const struct end *end = &board->seats[from].ends[to];

	return end->ready == *session_of(from, to) && end->acknowledged;
}

static bool is_settled(int from, int to)
{
	const struct end *end = &board->seats[from].ends[to];

	return end->ready == *session_of(from, to) && end->completed == end->posted &&
	       end->acknowledged == board->seats[to].ends[from].received;
}

static void await_all_pairs(bool (*holds)(int from, int to), const char *what)
{
	uint64_t since = now_ns();
	char awaited[96];

	for (int pair = 0; pair < WORKERS * WORKERS; pair++) {
		int from = pair / WORKERS, to = pair % WORKERS;

		snprintf(awaited, sizeof(awaited), "worker %d's messages to worker %d to %s", from,
			 to, what);
		while (are_peers(from, to) && !holds(from, to))
			idle(since, awaited);
	}
}

/* Later kills would hide a connection that is stuck, or a completion that never came. */
static void audit(void)
{
	resume();
	plug_in();
	await_all_pairs(has_worked, "flow");
	board->quiet = true;
	await_all_pairs(is_settled, "complete at both ends");
	board->quiet = false;
	audits++;
}

static void soak(unsigned int until_kills, uint64_t deadline)
{
	for (int i = 0; i < WORKERS; i++)
		start_worker(i);
	do {
		unsigned int goal = kills + KILLS_PER_AUDIT;

		while (kills < goal && kills < until_kills && now_ns() < deadline)
			disturb();
		audit();
	} while (kills < until_kills && now_ns() < deadline);
	for (int i = 0; i < WORKERS; i++)
		kill_worker(i);
}

struct footprint {
	long shared_bytes, descriptors, resident_kib, heap_kib;
};

static long number_after(const char *text, const char *label)
{
	const char *at = strstr(text, label);

	must(at);
	return strtol(at + strlen(label), NULL, 10);
}

static const char *read_proc(long pid, const char *name)
{
	static char text[1 << 16];
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%ld/%s", pid, name);
	file = fopen(path, "re");
	must(file);
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	return text;
}

/* Pages of its program and libraries come and go with the page cache, and are left out. */
static struct footprint measure_daemon(void)
{
	const char *text = ibweave("status", "--json");
	struct footprint now = { .shared_bytes = number_after(text, "\"shared_bytes\":") };
	long pid = number_after(text, "\"pid\":");
	char path[64];
	DIR *fds;

	text = read_proc(pid, "status");
	now.resident_kib = number_after(text, "RssAnon:") + number_after(text, "RssShmem:");
	for (text = read_proc(pid, "smaps"); (text = strstr(text + 1, "[heap]"));)
		now.heap_kib += number_after(text, "Rss:");
	must(now.heap_kib);

	snprintf(path, sizeof(path), "/proc/%ld/fd", pid);
	fds = opendir(path);
	must(fds);
	for (const struct dirent *entry; (entry = readdir(fds));)
		now.descriptors += entry->d_name[0] != '.';
	closedir(fds);
	return now;
}

static struct footprint await_footprint(struct footprint first)
{
	for (uint64_t since = now_ns();;) {
		struct footprint now = measure_daemon();
		char awaited[160];

		if (now.shared_bytes <= first.shared_bytes &&
		    now.descriptors <=
			    first.descriptors + (is_on_wire ? WIRE_SLACK_DESCRIPTORS : 0))
			return now;
		snprintf(
			awaited, sizeof(awaited),
			"the daemon to go back from %ld shared bytes and %ld descriptors to %ld and %ld",
			now.shared_bytes, now.descriptors, first.shared_bytes, first.descriptors);
		idle(since, awaited);
	}
}

static void report(struct footprint first, struct footprint warm, struct footprint last)
{
	static const char *const names[COUNTERS] = {
		"completions",	   "completions among threads",
		"bytes checked",   "datagrams",
		"atomics",	   "connections",
		"forks",	   "CQ resizes",
		"signals handled", "registrations among threads",
	};

	printf("%u kills, %u stops, %u execs, %u exits, %u device deaths, %u link flaps, %u audits\n",
	       kills, stops, execs, exits, device_deaths, board->flaps / 2, audits);
	for (int i = 0; i < COUNTERS; i++)
		printf("%" PRIu64 " %s%s", board->counters[i], names[i],
		       i + 1 < COUNTERS ? ", " : "\n");
	printf("daemon: %ld -> %ld shared bytes, %ld -> %ld descriptors\n", first.shared_bytes,
	       last.shared_bytes, first.descriptors, last.descriptors);
	printf("daemon: %ld -> %ld KiB resident, of which its heap %ld -> %ld\n", warm.resident_kib,
	       last.resident_kib, warm.heap_kib, last.heap_kib);
}

static uint64_t parse_number(const char *text)
{
	char *end;
	uint64_t value = strtoull(text, &end, 10);

	if (*text < '0' || *text > '9' || *end)
		soak_fail("'%s' is not a number", text);
	return value;
}

int main(int argc, char **argv)
{
	enum {
		KILLS,
		SECONDS,
		SEED,
		WORKER,
		OPTIONS
	};
	static const struct option options[] = { { "kills", required_argument, NULL, KILLS },
						 { "seconds", required_argument, NULL, SECONDS },
						 { "seed", required_argument, NULL, SEED },
						 { "worker", required_argument, NULL, WORKER },
						 {} };
	uint64_t values[OPTIONS] = { 1000, 3600, 1, WORKERS }, deadline;
	struct footprint first, warm, last;
	int option, fd;

	while ((option = getopt_long(argc, argv, "", options, NULL)) >= 0 && option < OPTIONS)
		values[option] = parse_number(optarg);
	if (option >= 0 || optind < argc) {
		fputs("usage: ./dev soak [--kills N] [--seconds N] [--seed N]\n", stderr);
		return 2;
	}
	if (values[WORKER] < WORKERS) {
		board_map();
		worker_run(values[WORKER], argv);
	}

	fd = memfd_create("soak", MFD_CLOEXEC);
	must(!ftruncate(fd, sizeof(*board)) && dup2(fd, BOARD_FD) == BOARD_FD);
	board_map();
	board->seed = values[SEED];
	random_state = mix(board->seed);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	deadline = now_ns() + values[SECONDS] * 1000 * NS_PER_MS;

	/* An allocator keeps pages that it has once needed, so a first round sets that baseline. */
	is_on_wire = getenv("IBWEAVE_HAIRPIN");
	first = measure_daemon();
	soak(values[KILLS] / 10, deadline);
	warm = await_footprint(first);
	soak(values[KILLS], deadline);
	last = await_footprint(first);

	report(first, warm, last);
	if (last.heap_kib > warm.heap_kib + HEAP_SLACK_KIB ||
	    last.resident_kib > warm.resident_kib + RESIDENT_SLACK_KIB(kills) +
					(is_on_wire ? WIRE_SLACK_KIB : 0))
		soak_fail("the daemon has grown");
	return board->failed;
}
