/* `ibweave doctor`: checks what a fabric needs from this machine, and says how to mend it. */
#include "cli/doctor.h"

#include "base/arena.h"
#include "cli/cli.h"
#include "cli/library.h"
#include "cli/netdev.h"
#include "ipc/paths.h"

#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* Linux's defaults, which are enough for the documented limits. */
#define ENOUGH_FILES 4096
#define ENOUGH_MAPPINGS 65530
/* At or below this, libibverbs prints a warning in every program. */
#define LITTLE_MEMLOCK 32768

struct finding found(enum grade grade, const char *remedy, const char *format, ...)
{
	struct finding finding = { .grade = grade, .remedy = remedy };
	va_list args;

	va_start(args, format);
	vsnprintf(finding.text, sizeof(finding.text), format, args);
	va_end(args);
	return finding;
}

bool finding_print(const char *name, struct finding finding)
{
	static const char *const labels[] = {
		[GOOD] = "ok", [WARNING] = "warning", [FAILURE] = "FAILED"
	};

	printf("%-8s%-10s%s\n", labels[finding.grade], name,
	       printable(finding.text, sizeof(finding.text), finding.text));
	if (finding.remedy)
		printf("%18sTo fix: %s\n", "", finding.remedy);
	fflush(stdout);
	return finding.grade == FAILURE;
}

/* Returns -1 if the kernel has no such setting. */
static long read_setting(const char *path)
{
	FILE *file = fopen(path, "re");
	long value;

	if (!file || fscanf(file, "%ld", &value) != 1)
		value = -1;
	if (file)
		fclose(file);
	return value;
}

static struct rlimit limit_of(int resource)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	getrlimit(resource, &limit);
	return limit;
}

static struct finding check_proc(void)
{
	char self[32] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) < 0 || atoi(self) != getpid())
		return found(FAILURE, "mount -t proc proc /proc",
			     "/proc is missing, or belongs to another PID namespace");
	return good("mounted, for this PID namespace");
}

static struct finding check_runtime_folder(void)
{
	char path[FABRIC_PATH_BYTES];
	int err = runtime_path(path);

	if (!err && mkdir(path, 0700) && errno != EEXIST)
		return found(FAILURE, "set " ENV_RUNTIME_DIR " to a folder that you can make",
			     "%s: %s", path, strerror(errno));
	err = err ?: runtime_check();
	if (err)
		return found(FAILURE, "set " ENV_RUNTIME_DIR " to a folder with mode 0700",
			     "%s: %s", path,
			     err == -EACCES ? "not a folder of this user's alone" : strerror(-err));
	return good("%s", path);
}

static struct finding check_loopback(void)
{
	struct sockaddr_in host = { .sin_family = AF_INET,
				    .sin_port = htons(IPPORT_DISCARD),
				    .sin_addr = { htonl(INADDR_LOOPBACK + BIT(16)) } };
	int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	/* For a datagram socket this only looks the route up. */
	bool routed = !connect(probe, (struct sockaddr *)&host, sizeof(host));

	close(probe);
	if (!routed)
		return found(WARNING, "ip link set lo up",
			     "127.0.0.0/8 has no route, so hosts cannot reach each other by TCP");
	return good("127.0.0.0/8 is up");
}

static struct finding check_provider(void)
{
	static const char *const libraries[] = { "libibverbs.so.1", "libmlx5.so.1" };

	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		if (!dlopen(libraries[i], RTLD_LAZY))
			return found(
				FAILURE,
				"install ibverbs-providers (Debian, Ubuntu) or libibverbs (Fedora)",
				"%s", dlerror());
	}
	return good("libibverbs and its mlx5 provider load");
}

/* Ends with the errno of one child's attempt to read its sibling, as one program reads another. */
static void read_sibling(pid_t sibling)
{
	static char byte;
	struct iovec range = { &byte, 1 };

	_exit(process_vm_readv(sibling, &range, 1, &range, 1, 0) < 0 ? errno : 0);
}

static bool can_read_siblings(void)
{
	pid_t target = fork(), reader;
	int status = -1;

	if (target < 0)
		return false;
	if (!target) {
		sleep(60);
		_exit(0);
	}
	reader = fork();
	if (!reader)
		read_sibling(target);
	if (reader > 0)
		waitpid(reader, &status, 0);
	kill(target, SIGKILL);
	waitpid(target, NULL, 0);
	return !status;
}

static struct finding check_ptrace(void)
{
	bool by_yama = read_setting("/proc/sys/kernel/yama/ptrace_scope") > 0;

	if (can_read_siblings())
		return good("process_vm_writev is allowed");
	return found(
		WARNING,
		by_yama ? "for full speed, sysctl kernel.yama.ptrace_scope=0" :
			  "for full speed, start the container with --cap-add SYS_PTRACE",
		"%s forbids process_vm_writev; data goes through /proc at about half the bandwidth",
		by_yama ? "Yama" : "a seccomp filter or a security module");
}

static struct finding check_memory(void)
{
	const int gibibytes = ARENA_BYTES >> 30;
	void *arena = mmap(NULL, ARENA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (arena == MAP_FAILED)
		return found(FAILURE, "ulimit -v unlimited",
			     "a program cannot reserve %d GiB of addresses", gibibytes);
	munmap(arena, ARENA_BYTES);
	if (limit_of(RLIMIT_FSIZE).rlim_cur < ARENA_BYTES)
		return found(FAILURE, "ulimit -f unlimited",
			     "the limit on a file's size forbids a sparse one of %d GiB",
			     gibibytes);
	if (getpagesize() != PAGE_BYTES)
		return found(FAILURE, "boot a kernel with 4 KiB pages", "pages are %d KiB",
			     getpagesize() >> 10);
	return good("a sparse mapping of %d GiB fits", gibibytes);
}

static struct finding check_limits(void)
{
	unsigned long files = limit_of(RLIMIT_NOFILE).rlim_max;
	long mappings = read_setting("/proc/sys/vm/max_map_count");

	if (files < ENOUGH_FILES)
		return found(WARNING, "raise the hard limit that `ulimit -Hn` shows",
			     "%lu open files are too few for a fabric with many programs", files);
	if (mappings >= 0 && mappings < ENOUGH_MAPPINGS)
		return found(WARNING, "sysctl vm.max_map_count=65530",
			     "%ld mappings are too few for many QPs, which take two each",
			     mappings);
	if (geteuid() && limit_of(RLIMIT_MEMLOCK).rlim_cur <= LITTLE_MEMLOCK)
		return found(
			WARNING, "ulimit -l 64",
			"libibverbs will warn about locked memory, though a fabric locks none");
	return good("%lu open files, %ld mappings", files, mappings);
}

static struct finding check_cores(void)
{
	cpu_set_t cores;

	if (sched_getaffinity(0, sizeof(cores), &cores))
		return good("plenty");
	if (CPU_COUNT(&cores) < 2)
		return found(
			WARNING, "allow two cores or more",
			"with one core, programs that spin on memory wait for each other's turns");
	return good("%d", CPU_COUNT(&cores));
}

/* Runs a command on a fabric of its own. Returns whether it succeeds and prints just @expected. */
static bool runs_on_fabric(const char *command, const char *expected)
{
	int output = memfd_create("output", MFD_CLOEXEC), status = -1;
	char printed[64] = "";
	pid_t child = fork();

	if (!child) {
		dup2(output, STDOUT_FILENO);
		/* Naming the host overrides a SIM_HOST that is meant for another fabric. */
		execl("/proc/self/exe", "ibweave", "run", "--hosts", "1", "--host", "host1", "sh",
		      "-c", command, NULL);
		_exit(EXIT_FAILURE);
	}
	if (child > 0)
		waitpid(child, &status, 0);
	if (pread(output, printed, sizeof(printed) - 1, 0) < 0)
		status = -1;
	close(output);
	return !status && !strcmp(printed, expected);
}

static struct finding check_preloading(void)
{
	char library[PATH_MAX];

	if (find_library(library))
		return found(FAILURE, "install ibweave again, keeping its bin and lib side by side",
			     "libibweave.so is missing");
	if (!runs_on_fabric("uname -n", "host1\n"))
		return found(FAILURE,
			     "see the message above; the library must not be on a noexec mount",
			     "%s does not take effect in a program", library);
	return good("%s", library);
}

static struct finding check_adapter(void)
{
	if (!runs_on_fabric("ibweave doctor --adapter", ""))
		return found(FAILURE, "see the message above", "libibverbs cannot use mlx5_0");
	return good("mlx5_0 opens on a new fabric");
}

#define VERB(library, name) ((__typeof__(name) *)dlsym(library, #name))

static int open_adapter(void)
{
	void *verbs = dlopen("libibverbs.so.1", RTLD_NOW);
	struct ibv_device **devices = verbs ? VERB(verbs, ibv_get_device_list)(NULL) : NULL;

	if (!devices)
		log_error("cannot list adapters: %s", verbs ? strerror(errno) : dlerror());
	else if (!devices[0])
		log_error("libibverbs finds no adapter; is /etc/libibverbs.d/mlx5.driver there?");
	else if (!VERB(verbs, ibv_open_device)(devices[0]))
		log_error("cannot open %s: %m", devices[0]->name);
	else
		return EXIT_SUCCESS;
	return EXIT_FAILURE;
}

static const struct check {
	const char *name;
	struct finding (*run)(void);
	bool starts_fabric;
} checks[] = {
	{ "proc", check_proc, false },	       { "folder", check_runtime_folder, false },
	{ "memory", check_memory, false },     { "limits", check_limits, false },
	{ "cores", check_cores, false },       { "loopback", check_loopback, false },
	{ "ptrace", check_ptrace, false },     { "provider", check_provider, false },
	{ "preload", check_preloading, true }, { "adapter", check_adapter, true },
};

static int run_checks(void)
{
	bool failed = false;

	for (const struct check *check = checks; check < checks + ARRAY_SIZE(checks); check++) {
		/* It would only fail again, for the same cause. */
		if (failed && check->starts_fabric)
			break;
		failed |= finding_print(check->name, check->run());
	}
	failed |= doctor_check_netdevs();
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int doctor_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "adapter", no_argument, NULL, 'a' },
		{ "netdev", required_argument, NULL, 'n' },
		{},
	};
	bool only_opens = false;
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'a')
			only_opens = true;
		else if (option != 'n')
			return cli_usage();
		else if (netdev_parse(optarg))
			return EXIT_FAILURE;
	}
	if (optind != argc)
		return cli_usage();
	return only_opens ? open_adapter() : run_checks();
}

static const struct subcommand doctor = {
	.name = "doctor",
	.usage = "[--netdev IF[,IF] | --adapter]",
	.summary = "Check that this machine can run a fabric, and say how to fix it",
	.help = "It exits with 1 if a check fails; warnings leave the status at 0.\n\n"
		"  --netdev IF[,IF]  also check their links, MTUs, UDP ports and buffers\n"
		"  --adapter         only open the current host's first adapter, silently\n",
	.main = doctor_main,
};
SUBCOMMAND(doctor);
