/* A capture's ring, under writers that are stopped and killed. */
#include "debug/capture/ring.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define WRITERS 3

static struct capture_ring *ring;
/* The reader's clock, which runs so fast that it never has patience for long. */
static u64 now;

static int map_ring(void **state)
{
	ring = mmap(NULL, sizeof(*ring), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	return ring == MAP_FAILED;
}

static int unmap_ring(void **state)
{
	return munmap(ring, sizeof(*ring));
}

/* Every word of a packet is its writer's number and its own, so that a torn one shows. */
static void post(u32 writer, u32 number, bool may_wait)
{
	struct wire_packet packet;

	packet.length = 0;
	packet.is_ethernet = false;
	for (u32 i = 0; i <= number * 37 % 256; i++)
		wire_add_word(&packet, writer << 24 | number);
	capture_ring_post(ring, &packet, may_wait);
}

static int take(u32 *word)
{
	struct wire_packet packet;
	u64 time;
	int err = capture_ring_take(ring, &packet, &time, now += CAPTURE_READER_PATIENCE_NS / 2);

	if (err)
		return err;
	*word = be32_to_cpu(*(__be32 *)packet.bytes);
	assert_int_equal(packet.length, ((*word & 0xffffff) * 37 % 256 + 1) * 4);
	assert_true(!memcmp(packet.bytes, packet.bytes + 4, packet.length - 4));
	return 0;
}

static void a_full_ring_drops_the_newest_and_counts_them(void **state)
{
	u32 word = 0;

	for (u32 i = 0; i < CAPTURE_SLOTS + 5; i++)
		post(0, i, false);
	assert_int_equal(ring->dropped, 5);
	for (u32 i = 0; i < CAPTURE_SLOTS; i++) {
		assert_int_equal(take(&word), 0);
		assert_int_equal(word, i);
	}
	assert_int_equal(take(&word), -ENOENT);
}

static void programs_give_up_on_a_reader_and_leave_room_for_the_daemon(void **state)
{
	for (u32 i = 0; i < CAPTURE_SLOTS; i++)
		post(0, i, true);
	assert_int_equal(ring->dropped, CAPTURE_SLOTS / 2);
	post(1, 0, false);
	assert_int_equal(ring->dropped, CAPTURE_SLOTS / 2);
}

static void a_ticket_that_is_never_used_is_passed_over(void **state)
{
	u32 word = 0;

	ring->head++;
	post(0, 7, true);
	assert_int_equal(take(&word), -EAGAIN);
	assert_int_equal(take(&word), -EAGAIN);
	assert_int_equal(take(&word), 0);
	assert_int_equal(word, 7);
}

static pid_t start_writer(u32 writer)
{
	pid_t pid = fork();

	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (u32 i = 0; i < 1 << 24; i++)
		post(writer, i, true);
	_exit(0);
}

/* A packet may be missing only if the machine kept us off the processor for a whole second. */
static void read_on(u32 *next, u32 count)
{
	u32 word = 0;

	while (count) {
		if (take(&word)) {
			usleep(20);
			continue;
		}
		assert_in_range(word & 0xffffff, next[word >> 24],
				next[word >> 24] + load_relaxed(&ring->dropped));
		next[word >> 24] = (word & 0xffffff) + 1;
		count--;
	}
}

static void stopped_and_killed_writers_tear_and_lose_nothing(void **state)
{
	u32 next[256] = {}, started = 0;
	pid_t writers[WRITERS];

	srandom(11);
	for (int i = 0; i < WRITERS; i++)
		writers[i] = start_writer(started++);
	for (int round = 0; round < 40; round++) {
		pid_t *victim = &writers[random() % WRITERS];
		int signal = round % 4 ? SIGSTOP : SIGKILL;

		read_on(next, random() % 1000);
		kill(*victim, signal);
		waitpid(*victim, NULL, WUNTRACED);
		read_on(next, CAPTURE_SLOTS);
		if (signal == SIGKILL)
			*victim = start_writer(started++);
		else
			kill(*victim, SIGCONT);
	}
	for (int i = 0; i < WRITERS; i++) {
		kill(writers[i], SIGKILL);
		waitpid(writers[i], NULL, 0);
	}
}

static void *forbidden;

static void on_fault(int number)
{
	raise(SIGSTOP);
	/* NOLINTNEXTLINE(bugprone-signal-handler): it is a plain system call. */
	mprotect(forbidden, PAGE_BYTES, PROT_READ);
}

/* The writer stops in the middle of its slot, where its packet runs into a page that it lacks. */
static void a_writer_that_was_passed_over_posts_again(void **state)
{
	u8 *pages = mmap(NULL, 3 * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			 -1, 0);
	u32 next[2] = {}, word = 0;
	pid_t writer = fork();

	if (!writer) {
		struct wire_packet *packet = (void *)(pages + PAGE_BYTES - 8);

		wire_add_word(packet, 1 << 24);
		forbidden = pages + PAGE_BYTES;
		mprotect(forbidden, PAGE_BYTES, PROT_NONE);
		signal(SIGSEGV, on_fault);
		capture_ring_post(ring, packet, true);
		_exit(0);
	}
	waitpid(writer, NULL, WUNTRACED);
	assert_int_equal(ring->head, 1);
	for (u32 i = 0; i < 2 * CAPTURE_SLOTS; i++) {
		post(0, i, false);
		read_on(next, 1);
	}
	kill(writer, SIGCONT);
	waitpid(writer, NULL, 0);
	assert_int_equal(take(&word), 0);
	assert_int_equal(word, 1 << 24);

	/* Its slot is back in use after a lap. */
	for (int lap = 0; lap < 2; lap++) {
		u64 head = ring->head;

		for (u32 i = 0; i < CAPTURE_SLOTS; i++) {
			post(0, next[0], false);
			read_on(next, 1);
		}
		assert_int_equal(ring->head - head, CAPTURE_SLOTS + !lap);
	}
	munmap(pages, 3 * PAGE_BYTES);
}

#define ring_test(name) cmocka_unit_test_setup_teardown(name, map_ring, unmap_ring)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ring_test(a_full_ring_drops_the_newest_and_counts_them),
		ring_test(programs_give_up_on_a_reader_and_leave_room_for_the_daemon),
		ring_test(a_ticket_that_is_never_used_is_passed_over),
		ring_test(stopped_and_killed_writers_tear_and_lose_nothing),
		ring_test(a_writer_that_was_passed_over_posts_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
