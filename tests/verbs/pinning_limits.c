/* What pinning costs and where it ends, which is ibweave's own affair. It runs on two adapters. */
#include "lib/command.h"
#include "lib/loop.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define BYTES (16 * PAGE)
#define PIN_FILE "ibweave-pinned"

#define is_set(flag) __atomic_load_n(&(flag), __ATOMIC_ACQUIRE)

static void assert_pinned(const struct ibv_mr *mr, size_t bytes, const char *why_not)
{
	char command[256];

	snprintf(
		command, sizeof(command),
		"ibweave status --json | jq '.processes[] | select(.pid == %d).mrs[] |"
		"select(.address == %zu and .length == %zu and (.unpinned // \"\") == \"%s\").pinned'",
		getpid(), (size_t)mr->addr, mr->length, why_not);
	assert_int_equal(command_number(command), bytes);
}

static void assert_coherent(const struct ibv_mr *mr)
{
	key_fill(mr, 0, mr->length, 1);
	assert_true(has_pattern(mr->addr, mr->length, 1));
	fill_pattern(mr->addr, mr->length, 2);
	assert_true(key_has(mr, 0, mr->length, 2));
}

static void check_region(void *address, size_t size, size_t pinned, const char *why_not)
{
	struct ibv_mr *mr = register_pages(address, size);

	assert_pinned(mr, pinned, why_not);
	assert_coherent(mr);
	deregister(mr);
}

static void status_says_what_is_pinned(void **state)
{
	uint8_t *pages = map_pages(BYTES), on_stack[BYTES];
	struct ibv_mr *mr;

	check_region(pages + 8, BYTES - 16, BYTES - 16, "");
	check_region(pages, PAGE - 1, 0, "short");
	check_region(on_stack, BYTES, 0, "stack");
	mr = ibv_reg_mr(loop.pd, pages, BYTES, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ON_DEMAND);
	assert_pinned(mr, 0, "on-demand");
	deregister(mr);

	fill_pattern(pages, BYTES, 3);
	assert_int_equal(mprotect(pages + PAGE, PAGE, PROT_READ), 0);
	mr = ibv_reg_mr(loop.pd, pages, BYTES, IBV_ACCESS_REMOTE_READ);
	assert_pinned(mr, BYTES - PAGE, "read-only");
	run_command("ibweave status | grep -q '65536 bytes at .*, 61440 pinned (read-only)'");
	assert_true(key_has(mr, 0, BYTES, 3));
	deregister(mr);
	unmap_pages(pages, BYTES);
}

/* In KiB: the process's anonymous memory, and all that its pin file has. */
static long memory_used(void)
{
	char command[256];

	snprintf(command, sizeof(command),
		 "cd /proc/%d; { awk '/RssAnon/ { print $2 }' status;"
		 "find fd -lname '*" PIN_FILE "*' -exec stat -Lc '%%b 2' {} +; } |"
		 "awk '{ sum += $2 ? $1 / 2 : $1 } END { print sum }'",
		 getpid());
	return command_number(command);
}

static void pages_exist_once_and_only_if_touched(void **state)
{
	const size_t size = 1 << 30, touched = 48 << 20;
	uint8_t *pages = map_pages(size);
	struct rusage before, after;
	struct ibv_mr *mr;
	long used;

	madvise(pages, size, MADV_NOHUGEPAGE);
	fill_pattern(pages + size / 2, touched, 1);
	used = memory_used();
	getrusage(RUSAGE_SELF, &before);
	mr = register_pages(pages, size);
	assert_pinned(mr, size, "");
	assert_in_range(memory_used(), used - 1024, used + 1024);
	deregister(mr);
	assert_in_range(memory_used(), used - 1024, used + 1024);
	assert_true(has_pattern(pages + size / 2, touched, 1));
	getrusage(RUSAGE_SELF, &after);
	assert_true(after.ru_maxrss < before.ru_maxrss + (long)touched / 2048);

	/* And what only a key had goes with the key. */
	mr = register_pages(pages, size);
	unmap_pages(pages, size);
	deregister(mr);
	assert_true(memory_used() < used + 1024 - (long)touched / 1024);
}

static void mappings_are_bounded(void **state)
{
	enum {
		COUNT = 4500,
		SLOTS = 4096
	};
	static struct ibv_mr *mrs[COUNT];
	uint8_t *pages = map_pages(COUNT * PAGE);
	int before = count_mappings("");

	for (size_t i = 0; i < COUNT; i++)
		mrs[i] = register_pages(pages + i * PAGE, PAGE);
	assert_true(count_mappings("") < before + 2 * SLOTS + 16);
	assert_pinned(mrs[COUNT - 1], 0, "limit");
	for (size_t i = 0; i < COUNT; i++)
		key_fill(mrs[i], 0, PAGE, i);
	assert_true(count_mappings("") < before + 3 * SLOTS + 256 + 16);

	/* One region of them all. */
	for (size_t i = COUNT; i--;) {
		struct ibv_mr *all = i == 1000 ? register_pages(pages, COUNT * PAGE) : NULL;

		for (size_t page = 0; all && page < COUNT; page += 97)
			assert_true(key_has(all, page * PAGE, PAGE, page));
		if (all)
			deregister(all);
		deregister(mrs[i]);
		assert_true(has_pattern(pages + i * PAGE, PAGE, i));
	}
	assert_true(count_mappings("") < before + count_mappings(PIN_FILE) + 16);
	unmap_pages(pages, COUNT * PAGE);
}

/* As a registration cache does. The last few may wait for more. */
static void unmapped_regions_are_let_go(void **state)
{
	enum {
		COUNT = 400
	};
	uint8_t *pages = memset(map_pages(COUNT * BYTES), 1, COUNT * BYTES);
	long used = memory_used();
	struct ibv_mr *mrs[COUNT];

	for (size_t i = 0; i < COUNT; i++)
		mrs[i] = register_pages(pages + i * BYTES, BYTES);
	unmap_pages(pages, COUNT * BYTES);
	for (size_t i = 0; i < COUNT; i++)
		deregister(mrs[i]);
	assert_true(memory_used() < used - (long)((COUNT - 16) * BYTES / 1024));
}

static void run_alone(void (*body)(int socket, void *arg), void *arg)
{
	child_finish(child_start(body, arg));
}

static void forbid(int number, uint32_t action)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
	assert_int_equal(
		prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules }), 0);
}

static void transfer_with_no_copy_call(int socket, void *unused)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
						      IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_SEND };
	static const int calls[] = { SYS_process_vm_readv, SYS_process_vm_writev, SYS_preadv,
				     SYS_pwritev };
	struct pair pair;

	pair_open(&pair, (struct side_options){});
	pair_connect(&pair);
	for (int i = 0; i < 4; i++)
		forbid(calls[i], SECCOMP_RET_KILL_PROCESS);
	post_receive(&pair.b, 0, 0, BYTES);
	for (int i = 0; i < 4; i++) {
		post(&pair.a, side_contact(&pair.b), opcodes[i], i == 2 ? 8 : BYTES);
		expect(&pair.a, IBV_WC_SUCCESS);
	}
}

static void payload_takes_no_system_call(void **state)
{
	run_alone(transfer_with_no_copy_call, NULL);
}

/* Every length and alignment that the copy treats in its own way. */
static void copies_are_exact(void **state)
{
	uint8_t *pages = map_pages(PAGE), *from;
	struct ibv_mr *mr = register_pages(pages, PAGE);
	struct work work;

	for (size_t length = 1; length < 2300; length += length == 200 ? 1840 : 1) {
		for (size_t skew = 1; skew <= 16; skew += length % 3 + 1) {
			memset(pages, 0, PAGE);
			work_init(&work, &loop,
				  (struct contact){ (uintptr_t)pages + skew, mr->rkey, 0, {} },
				  IBV_WR_RDMA_WRITE, length);
			from = loop.buffer + length % 5;
			work.sge.addr = (uintptr_t)from;
			memset(loop.buffer, 0xff, PAGE);
			fill_pattern(from, length, length);
			work_post(&loop, &work);
			expect(&loop, IBV_WC_SUCCESS);
			assert_true(is_zero(pages, skew) && is_zero(pages + skew + length, 64));
			assert_true(has_pattern(pages + skew, length, length));
		}
	}
	deregister(mr);
	unmap_pages(pages, PAGE);
}

struct adder {
	uint64_t *word, count;
	bool stop;
};

static void *add_by_processor(void *arg)
{
	struct adder *adder = arg;

	for (; !is_set(adder->stop); adder->count++)
		__atomic_fetch_add(adder->word, 1, __ATOMIC_RELAXED);
	return NULL;
}

static void atomics_are_the_processors(void **state)
{
	struct adder adder = { .word = (uint64_t *)map_pages(PAGE) };
	struct ibv_mr *mr = register_pages(adder.word, PAGE);
	struct work work;
	pthread_t thread;

	work_init(&work, &loop, (struct contact){ (uintptr_t)adder.word, mr->rkey, 0, {} },
		  IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
	work.wr.wr.atomic.compare_add = 1;
	assert_int_equal(pthread_create(&thread, NULL, add_by_processor, &adder), 0);
	for (int i = 0; i < 100000; i++) {
		work_post(&loop, &work);
		expect(&loop, IBV_WC_SUCCESS);
	}
	__atomic_store_n(&adder.stop, true, __ATOMIC_RELEASE);
	pthread_join(thread, NULL);
	assert_int_equal(*adder.word, adder.count + 100000);
	deregister(mr);
}

static void write_for_ever(int socket, void *unused)
{
	struct contact peer;
	struct side side;
	struct ibv_wc wc = {};

	side_open(&side, (struct side_options){ .adapter = 1 });
	memset(side.buffer, 1, SIDE_BYTES);
	peer = meet(socket, &side);
	while (!wc.status) {
		post(&side, peer, IBV_WR_RDMA_WRITE, SIDE_BYTES);
		while (!ibv_poll_cq(side.cq, 1, &wc))
			;
	}
}

/* The peer spends nearly all its time copying. The new region gets the old one's place in the file.
 */
static void stopped_copy_never_goes_on(void **state)
{
	for (int i = 0; i < 10; i++) {
		struct child child = child_start(write_for_ever, NULL);
		struct side side;

		side_open(&side, (struct side_options){});
		meet(child.socket, &side);
		for (uint64_t deadline = patience(); !is_set(side.buffer[SIDE_BYTES - 1]);)
			check_patience(deadline);
		child_stop(child);
		deregister(side.mr);
		memset(side.buffer, 0, SIDE_BYTES);
		side.mr = ibv_reg_mr(side.pd, side.buffer, SIDE_BYTES, FULL_ACCESS);
		child_continue(child);
		child_finish(child);
		assert_true(is_zero(side.buffer, SIDE_BYTES));
		side_close(&side);
	}
}

static void churn_for_ever(int socket, void *unused)
{
	uint8_t *pages = memset(map_pages(64 * BYTES), 1, 64 * BYTES);

	start_idle_thread();
	loop_setup(NULL);
	tell(socket, 0);
	for (;;)
		deregister(register_pages(pages, 64 * BYTES));
}

/* Its other threads are nearly always held, and must join the stop for its parent to hear of that.
 */
static void mover_can_be_stopped_and_killed(void **state)
{
	struct child child = child_start(churn_for_ever, NULL);

	hear(child.socket);
	for (int i = 0; i < 20; i++) {
		usleep(500);
		child_stop(child);
		child_continue(child);
	}
	child_kill(child);
}

static void *tell_id(void *socket)
{
	tell(*(int *)socket, gettid());
	pause();
	return NULL;
}

static void scribble(int socket, void *pages)
{
	memset(pages, 0xff, BYTES);
}

static void register_beside_a_debugger(int socket, void *unused)
{
	uint8_t *pages = map_pages(2 * BYTES);
	struct ibv_mr *early;
	pthread_t thread;

	loop_setup(NULL);
	early = register_pages(pages, BYTES);
	assert_coherent(early);
	pthread_create(&thread, NULL, tell_id, &socket);
	hear(socket);
	check_region(pages + BYTES, BYTES, 0, "threads");
	run_alone(scribble, pages);
	assert_true(has_pattern(pages, BYTES, 2));
	assert_pinned(early, 0, "threads");
	assert_coherent(early);

	/* These pages cannot go back for now, and serve as they are. */
	deregister(early);
	assert_true(has_pattern(pages, BYTES, 2));
	assert_int_equal(madvise(pages, PAGE, MADV_DONTNEED), 0);
	assert_true(is_zero(pages, PAGE));
	tell(socket, 0);
	hear(socket);
	check_region(pages + BYTES, BYTES, BYTES, "");
	assert_null(strstr(describe_mappings(pages, 2 * BYTES), PIN_FILE));
	assert_false(is_zero(pages + PAGE, PAGE));
}

static void traced_threads_are_left_alone(void **state)
{
	struct child child = child_start(register_beside_a_debugger, NULL);
	pid_t tid = hear(child.socket);

	assert_int_equal(ptrace(PTRACE_SEIZE, tid, 0, 0), 0);
	tell(child.socket, 0);
	hear(child.socket);
	assert_int_equal(ptrace(PTRACE_INTERRUPT, tid, 0, 0), 0);
	assert_int_equal(waitpid(tid, NULL, __WALL), tid);
	assert_int_equal(ptrace(PTRACE_DETACH, tid, 0, 0), 0);
	tell(child.socket, 0);
	child_finish(child);
}

static bool use_aio(void)
{
	return !syscall(SYS_io_setup, 1, &(aio_context_t){ 0 });
}

static bool use_io_uring(void)
{
	int fd = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){});

	return mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING) != MAP_FAILED;
}

static bool use_userfaultfd(void)
{
	return !ioctl(syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY), UFFDIO_API,
		      &(struct uffdio_api){ .api = UFFD_API });
}

static void register_beside(int socket, void *arg)
{
	bool (**use)(void) = arg;

	/* The machine may forbid it. */
	if (!(*use)())
		return;
	loop_setup(NULL);
	check_region(map_pages(BYTES), BYTES, 0, "other-holder");
}

static void pages_that_others_may_hold_stay(void **state)
{
	bool (*uses[])(void) = { use_aio, use_io_uring, use_userfaultfd };

	for (int i = 0; i < 3; i++)
		run_alone(register_beside, &uses[i]);
}

static void register_under_limits(int socket, void *unused)
{
	loop_setup(NULL);
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1 << 20, 1 << 20 }), 0);
	check_region(map_pages(BYTES), BYTES, 0, "limit");
}

static void file_size_limit_is_kept_to(void **state)
{
	run_alone(register_under_limits, NULL);
}

static void closing_the_device_unpins_all(void **state)
{
	struct ibv_context *context = open_adapter(1);
	uint8_t *pages = map_pages(BYTES);

	fill_pattern(pages, BYTES, 1);
	assert_pinned(ibv_reg_mr(ibv_alloc_pd(context), pages, BYTES, 0), BYTES, "");
	assert_int_equal(ibv_close_device(context), 0);
	assert_null(strstr(describe_mappings(pages, BYTES), PIN_FILE));
	assert_true(has_pattern(pages, BYTES, 1));
}

static bool can_trace(void)
{
	pid_t child = fork();
	bool can;

	if (!child)
		pause();
	can = !ptrace(PTRACE_SEIZE, child, 0, 0);
	kill(child, SIGKILL);
	return can;
}

static bool pins_among_threads(void)
{
	uint8_t *pages = map_pages(BYTES);

	start_idle_thread();
	loop_setup(NULL);
	register_pages(pages, BYTES);
	return strstr(describe_mappings(pages, BYTES), PIN_FILE);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(status_says_what_is_pinned),
		cmocka_unit_test(pages_exist_once_and_only_if_touched),
		cmocka_unit_test(payload_takes_no_system_call),
		cmocka_unit_test(copies_are_exact),
		cmocka_unit_test(atomics_are_the_processors),
		cmocka_unit_test(stopped_copy_never_goes_on),
		cmocka_unit_test(mover_can_be_stopped_and_killed),
		cmocka_unit_test(traced_threads_are_left_alone),
		cmocka_unit_test(pages_that_others_may_hold_stay),
		cmocka_unit_test(file_size_limit_is_kept_to),
		cmocka_unit_test(closing_the_device_unpins_all),
		cmocka_unit_test(unmapped_regions_are_let_go),
		cmocka_unit_test(mappings_are_bounded),
	};

	if (argc > 1 && !strcmp(argv[1], "can-trace"))
		return !can_trace();
	if (argc > 1 && !strcmp(argv[1], "can-hold"))
		return !pins_among_threads();
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, loop_setup, loop_teardown);
}
