/*
 * A key keeps the pages that were registered, and the program notices nothing else of them. Linux
 * gives the same answers on Soft-RoCE.
 */
#include "lib/loop.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define BYTES (16 * PAGE)

struct region {
	uint8_t *pages;
	struct ibv_mr *mr;
};

/* Its pages have pattern 1. */
static struct region region_make(void)
{
	uint8_t *pages = map_pages(BYTES);

	fill_pattern(pages, BYTES, 1);
	return (struct region){ pages, register_pages(pages, BYTES) };
}

static void region_end(struct region region)
{
	deregister(region.mr);
	unmap_pages(region.pages, BYTES);
}

static void assert_coherent(const struct ibv_mr *mr, uint8_t *pages, size_t size)
{
	key_fill(mr, 0, size, 7);
	assert_true(has_pattern(pages, size, 7));
	fill_pattern(pages, size, 8);
	assert_true(key_has(mr, 0, size, 8));
}

/* The key has pattern 1, and the program has other memory there. */
static void assert_parted(const struct ibv_mr *mr)
{
	size_t size = mr->length < SIDE_BYTES ? mr->length : SIDE_BYTES;
	struct ibv_mr *fresh;

	fill_pattern(mr->addr, size, 2);
	assert_true(key_has(mr, 0, size, 1));
	key_fill(mr, 0, size, 3);
	assert_true(has_pattern(mr->addr, size, 2));

	fresh = register_pages(mr->addr, mr->length);
	assert_coherent(fresh, mr->addr, size);
	assert_true(key_has(mr, 0, size, 3));
	deregister(fresh);
}

static void key_outlives_munmap(void **state)
{
	struct region region = region_make();

	assert_int_equal(munmap(region.pages, BYTES), 0);
	assert_true(key_has(region.mr, 0, BYTES, 1));
	map_over(region.pages, BYTES);
	assert_parted(region.mr);
	deregister(region.mr);
	assert_true(has_pattern(region.pages, BYTES, 8));
	unmap_pages(region.pages, BYTES);
}

static void key_outlives_mmap_over_it(void **state)
{
	struct region region = region_make();

	map_over(region.pages, BYTES);
	assert_parted(region.mr);
	region_end(region);
}

/* malloc() puts its header in front, so neither end of the block is that of a page. */
static void key_outlives_free(void **state)
{
	const size_t size = 64 << 20;
	uint8_t *block = malloc(size), *again;
	struct ibv_mr *mr;

	fill_pattern(block, BYTES, 1);
	mr = register_pages(block, BYTES);
	free(block);
	again = calloc(1, size);
	assert_true(is_zero(again, 2 * BYTES));
	assert_true(key_has(mr, 0, BYTES, 1));
	key_fill(mr, 0, BYTES, 2);
	assert_true(is_zero(again, 2 * BYTES));
	deregister(mr);
	free(again);
}

static void key_ignores_mprotect(void **state)
{
	struct region region = region_make();
	char *before, *after;

	assert_int_equal(mprotect(region.pages, BYTES, PROT_NONE), 0);
	assert_true(key_has(region.mr, 0, BYTES, 1));
	key_fill(region.mr, 0, BYTES, 2);
	assert_int_equal(mprotect(region.pages + PAGE, BYTES - PAGE, PROT_READ), 0);
	deregister(region.mr);

	before = describe_mappings(region.pages, PAGE);
	after = describe_mappings(region.pages + PAGE, PAGE);
	assert_non_null(strstr(before, " ---p "));
	assert_non_null(strstr(after, " r--p "));
	assert_int_equal(mprotect(region.pages, PAGE, PROT_READ), 0);
	assert_true(has_pattern(region.pages, BYTES, 2));
	free(before);
	free(after);
	unmap_pages(region.pages, BYTES);
}

static void discarded_pages_read_as_zeros(void **state)
{
	struct region region = region_make();

	assert_int_equal(madvise(region.pages, BYTES, MADV_DONTNEED), 0);
	assert_true(is_zero(region.pages, BYTES));
	assert_parted(region.mr);
	region_end(region);
}

static void discarding_some_leaves_the_rest(void **state)
{
	struct region region = region_make();

	assert_int_equal(madvise(region.pages + PAGE, PAGE, MADV_DONTNEED), 0);
	key_fill(region.mr, 0, PAGE, 2);
	key_fill(region.mr, PAGE, PAGE, 3);
	key_fill(region.mr, 2 * PAGE, PAGE, 4);
	deregister(region.mr);
	assert_true(has_pattern(region.pages, PAGE, 2));
	assert_true(is_zero(region.pages + PAGE, PAGE));
	assert_true(has_pattern(region.pages + 2 * PAGE, PAGE, 4));
	unmap_pages(region.pages, BYTES);
}

static void discarding_needs_no_descriptor(void **state)
{
	struct region region = region_make();
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }), 0);
	madvise(region.pages, BYTES, MADV_DONTNEED);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
	assert_true(is_zero(region.pages, BYTES));
	region_end(region);
}

static void other_advice_is_taken_as_by_private_memory(void **state)
{
	struct region region = region_make();

	assert_int_equal(madvise(region.pages, BYTES, MADV_REMOVE), -1);
	assert_int_equal(errno, EINVAL);
	assert_true(has_pattern(region.pages, BYTES, 1));
	assert_int_equal(madvise(region.pages, BYTES, MADV_FREE), 0);
	assert_coherent(region.mr, region.pages, BYTES);
	region_end(region);
}

/* For each place of the region in its mapping. */
static void key_follows_mremap(void **state)
{
	for (size_t skip = 0; skip <= 2 * PAGE; skip += PAGE) {
		size_t size = skip ? BYTES - 2 * PAGE : BYTES;
		uint8_t *pages = map_pages(BYTES), *moved;
		struct ibv_mr *mr;

		fill_pattern(pages, BYTES, 1);
		mr = register_pages(pages + skip, size);
		moved = mremap(pages, BYTES, 4 * BYTES, MREMAP_MAYMOVE);
		assert_ptr_not_equal(moved, MAP_FAILED);
		assert_ptr_not_equal(moved, pages);
		assert_true(has_pattern(moved, BYTES, 1));
		assert_true(is_zero(moved + BYTES, 3 * BYTES));
		fill_pattern(moved + BYTES, 3 * BYTES, 2);
		assert_coherent(mr, moved + skip, size);

		deregister(mr);
		moved = mremap(moved, 4 * BYTES, 8 * BYTES, MREMAP_MAYMOVE);
		assert_ptr_not_equal(moved, MAP_FAILED);
		assert_true(has_pattern(moved + skip, size, 8));
		assert_true(has_pattern(moved + BYTES, 3 * BYTES, 2));
		munmap(moved, 8 * BYTES);
		munmap(pages - PAGE, PAGE);
		munmap(pages + BYTES, PAGE);
	}
}

static void growing_half_of_a_region_adds_zeros(void **state)
{
	struct region region = region_make();
	uint8_t *moved = mremap(region.pages, BYTES / 2, BYTES, MREMAP_MAYMOVE);

	assert_ptr_not_equal(moved, MAP_FAILED);
	assert_true(is_zero(moved + BYTES / 2, BYTES / 2));
	memset(moved + BYTES / 2, 0xff, BYTES / 2);
	assert_true(key_has(region.mr, 0, BYTES, 1));
	deregister(region.mr);
	assert_true(has_pattern(moved, BYTES / 2, 1));
	munmap(moved, BYTES);
	munmap(region.pages + BYTES / 2, BYTES / 2);
}

/* glibc calls its own mremap(), which nothing can stand in front of. */
static void realloc_keeps_the_bytes(void **state)
{
	const size_t size = 40 << 20;
	uint8_t *block = malloc(size);
	struct ibv_mr *mr;

	fill_pattern(block, BYTES, 1);
	mr = register_pages(block, size);
	block = realloc(block, 3 * size);
	assert_true(has_pattern(block, BYTES, 1));
	fill_pattern(block + 2 * size, BYTES, 2);
	deregister(mr);

	/* Its place in the pin file goes to another region. */
	region_end(region_make());
	assert_true(has_pattern(block, BYTES, 1));
	assert_true(has_pattern(block + 2 * size, BYTES, 2));
	free(block);
}

static void shared_memory_is_kept_too(void **state)
{
	uint8_t *pages = map_pages(BYTES);
	struct ibv_mr *mr;

	assert_ptr_equal(
		mmap(pages, BYTES, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
		pages);
	mr = register_pages(pages, BYTES);
	assert_coherent(mr, pages, BYTES);
	fill_pattern(pages, BYTES, 1);
	map_over(pages, BYTES);
	assert_parted(mr);
	region_end((struct region){ pages, mr });
}

static void private_file_keeps_its_contents(void **state)
{
	uint8_t *pages = map_pages(BYTES);
	FILE *file = tmpfile();
	struct ibv_mr *mr;

	fill_pattern(pages, BYTES, 1);
	assert_int_equal(write(fileno(file), pages, BYTES), BYTES);
	assert_ptr_equal(mmap(pages, BYTES, READ_WRITE, MAP_PRIVATE | MAP_FIXED, fileno(file), 0),
			 pages);
	mr = register_pages(pages, BYTES);
	assert_true(key_has(mr, 0, BYTES, 1));
	assert_coherent(mr, pages, BYTES);
	assert_int_equal(madvise(pages, BYTES, MADV_DONTNEED), 0);
	assert_true(has_pattern(pages, BYTES, 1));
	assert_true(key_has(mr, 0, BYTES, 8));
	region_end((struct region){ pages, mr });
	fclose(file);
}

/* A model of the bytes, against regions that come and go in any order over the same pages. */
static void overlapping_regions_are_one_memory(void **state)
{
	const size_t size = 4 * BYTES;
	uint8_t *pages = map_pages(size), *model = calloc(1, size);
	char *before = describe_mappings(pages, size), *after;
	struct ibv_mr *mrs[8] = {};
	unsigned int seed = 1;

	for (int step = 0; step < 400; step++) {
		struct ibv_mr **mr = &mrs[rand_r(&seed) % 8];
		size_t start = rand_r(&seed) % size, length = 1 + rand_r(&seed) % (size - start);

		if (!*mr) {
			*mr = register_pages(pages + start, step % 3 ? length : 1 + length / 16);
		} else if (rand_r(&seed) % 2) {
			key_fill(*mr, 0, (*mr)->length, step);
			fill_pattern(model + ((uint8_t *)(*mr)->addr - pages), (*mr)->length, step);
		} else {
			deregister(*mr);
			*mr = NULL;
		}
		assert_memory_equal(pages, model, size);
	}
	for (int i = 0; i < 8; i++)
		if (mrs[i])
			deregister(mrs[i]);
	assert_memory_equal(pages, model, size);
	after = describe_mappings(pages, size);
	assert_string_equal(after, before);
	free(before);
	free(after);
	free(model);
	unmap_pages(pages, size);
}

static void memory_is_as_it_was_afterwards(void **state)
{
	uint8_t *pages = map_pages(BYTES), *twin = map_pages(BYTES);
	char *before, *after;
	struct ibv_mr *mr;

	assert_int_equal(madvise(pages, BYTES, MADV_DONTDUMP), 0);
	assert_int_equal(mlock(pages, BYTES), 0);
	before = describe_mappings(pages, BYTES);
	deregister(register_pages(pages + PAGE + 8, 2 * PAGE));
	after = describe_mappings(pages, BYTES);
	assert_string_equal(after, before);
	free(after);

	/* And with what was asked for meanwhile. */
	mr = register_pages(twin, BYTES);
	assert_int_equal(madvise(twin, BYTES, MADV_DONTDUMP), 0);
	assert_int_equal(mlock(twin, BYTES), 0);
	deregister(mr);
	after = describe_mappings(twin, BYTES);
	assert_string_equal(strchr(after, ' '), strchr(before, ' '));
	free(before);
	free(after);
	unmap_pages(pages, BYTES);
	unmap_pages(twin, BYTES);
}

static void check_snapshot(int socket, void *pages)
{
	hear(socket);
	assert_true(has_pattern(pages, BYTES, 1));
	memset(pages, 0xff, BYTES);
}

static void child_has_its_own_copy(void **state)
{
	struct region region = region_make();
	struct child child = child_start(check_snapshot, region.pages);

	assert_coherent(region.mr, region.pages, BYTES);
	tell(child.socket, 0);
	child_finish(child);
	assert_true(has_pattern(region.pages, BYTES, 8));
	assert_true(key_has(region.mr, 0, BYTES, 8));
	region_end(region);
}

static void check_missing_and_wiped(int socket, void *arg)
{
	uint8_t *pages = arg;

	assert_int_equal(msync(pages, PAGE, MS_ASYNC), -1);
	assert_true(is_zero(pages + PAGE, PAGE));
	assert_false(is_zero(pages + 2 * PAGE, PAGE));
}

static void child_lacks_what_it_was_not_to_get(void **state)
{
	uint8_t *pages = map_pages(BYTES);
	struct ibv_mr *mr;

	fill_pattern(pages, BYTES, 1);
	assert_int_equal(madvise(pages, PAGE, MADV_DONTFORK), 0);
	assert_int_equal(madvise(pages + PAGE, PAGE, MADV_WIPEONFORK), 0);
	mr = register_pages(pages, BYTES);
	child_finish(child_start(check_missing_and_wiped, pages));
	assert_true(has_pattern(pages, BYTES, 1));
	assert_coherent(mr, pages, BYTES);
	deregister(mr);
}

static void check_halves(int socket, void *arg)
{
	uint8_t *pages = arg;

	assert_int_equal(msync(pages, BYTES / 4, MS_ASYNC), -1);
	assert_true(has_pattern(pages + BYTES / 4, PAGE, 1));
	assert_true(is_zero(pages + BYTES / 2, BYTES / 2));
}

static void advice_on_a_part_holds_across_fork(void **state)
{
	uint8_t *pages = map_pages(BYTES);
	struct ibv_mr *mr = register_pages(pages, BYTES);

	fill_pattern(pages + BYTES / 4, PAGE, 1);
	assert_int_equal(madvise(pages, BYTES / 4, MADV_DONTFORK), 0);
	assert_int_equal(madvise(pages + BYTES / 2, BYTES / 2, MADV_DONTDUMP), 0);
	for (int i = 0; i < 2; i++)
		child_finish(child_start(check_halves, pages));
	deregister(mr);
	assert_true(is_zero(pages, BYTES / 4) && is_zero(pages + BYTES / 2, BYTES / 2));
	assert_null(strstr(describe_mappings(pages, BYTES), "memfd"));
	unmap_pages(pages, BYTES);
}

static void grow_in_child(int socket, void *pages)
{
	pages = mremap(pages, BYTES, 4 * BYTES, MREMAP_MAYMOVE);
	assert_ptr_not_equal(pages, MAP_FAILED);
	assert_true(has_pattern(pages, BYTES, 1));
}

static void child_can_mremap(void **state)
{
	uint8_t *pages = map_pages(BYTES);
	struct ibv_mr *mr;

	fill_pattern(pages, BYTES, 1);
	mr = register_pages(pages + PAGE, 4 * PAGE);
	child_finish(child_start(grow_in_child, pages));
	region_end((struct region){ pages, mr });
}

static uint8_t *scribbled;

/* It runs before any handler that was added later. */
static void scribble(void)
{
	if (scribbled)
		memset(scribbled, 0xff, BYTES);
}

static void childs_first_stores_stay_its_own(void **state)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	for (int i = 0; i < 2; i++) {
		struct region region = region_make();
		pid_t child;

		scribbled = region.pages;
		setrlimit(RLIMIT_NOFILE,
			  &(struct rlimit){ i ? 8 : limit.rlim_cur, limit.rlim_max });
		child = fork();
		if (!child)
			_exit(0);
		setrlimit(RLIMIT_NOFILE, &limit);
		scribbled = NULL;
		assert_int_equal(waitpid(child, NULL, 0), child);
		assert_true(has_pattern(region.pages, BYTES, 1));
		assert_coherent(region.mr, region.pages, BYTES);
		region_end(region);
	}
}

static void what_realloc_gave_back_is_gone(void **state)
{
	const size_t size = 40 << 20;
	uint8_t *block = malloc(2 * size), *pages = map_pages(2 * size);
	struct ibv_mr *mr = register_pages(block = realloc(block, size), size);

	block = realloc(block, size + 2 * BYTES);
	memset(block + size, 1, 2 * BYTES);
	block = realloc(block, size);
	deregister(mr);
	free(block);
	mr = register_pages(pages, 2 * size);
	assert_true(is_zero(pages + size, 2 * BYTES));
	deregister(mr);
	unmap_pages(pages, 2 * size);
}

static void new_access_keeps_the_old_pages(void **state)
{
	struct region region = region_make();

	if (ibv_rereg_mr(region.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS)) {
		region_end(region);
		skip();
	}
	map_over(region.pages, BYTES);
	assert_int_equal(ibv_rereg_mr(region.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
				      IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS),
			 0);
	assert_parted(region.mr);
	region_end(region);
}

static bool sees_the_memory(const struct ibv_mr *mr)
{
	post(&loop, (struct contact){ .address = (uintptr_t)mr->addr, .rkey = mr->rkey },
	     IBV_WR_RDMA_READ, mr->length);
	expect(&loop, IBV_WC_SUCCESS);
	return !memcmp(loop.buffer, mr->addr, mr->length);
}

/* A registration cache keeps the key of a freed block, and libmlx5 may make a queue of that. */
static void key_outlives_a_queue_in_its_pages(void **state)
{
	const size_t size = 24 * PAGE;
	struct ibv_mr *mrs[8];
	struct ibv_cq *cqs[16];

	/* With jemalloc the pages are discarded, and so are rightly parted from the key. */
	if (dlsym(RTLD_DEFAULT, "mallctl"))
		skip();
	mallopt(M_TRIM_THRESHOLD, -1);
	for (int i = 0; i < 8; i++)
		mrs[i] = register_pages(malloc(size), size);
	for (int i = 0; i < 8; i++)
		free(mrs[i]->addr);
	for (int i = 0; i < 16; i++)
		assert_non_null(cqs[i] = ibv_create_cq(loop.context, 255, NULL, NULL, 0));
	for (int i = 0; i < 16; i++)
		assert_int_equal(ibv_destroy_cq(cqs[i]), 0);
	for (int i = 0; i < 8; i++)
		assert_true(sees_the_memory(mrs[i]));
	for (int i = 0; i < 8; i++)
		deregister(mrs[i]);
}

/* Registration caches patch what dlsym() finds, which must be libc's own. */
static void raw_calls_and_patches_find_their_way(void **state)
{
	void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
	struct region region = region_make();

	assert_ptr_equal(dlsym(RTLD_DEFAULT, "madvise"), dlsym(libc, "madvise"));
	assert_ptr_equal(dlsym(RTLD_DEFAULT, "mremap"), dlsym(libc, "mremap"));
	assert_int_equal(syscall(SYS_madvise, region.pages, BYTES, MADV_DONTNEED), 0);
	assert_true(is_zero(region.pages, BYTES));
	region_end(region);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(key_outlives_munmap),
		cmocka_unit_test(key_outlives_mmap_over_it),
		cmocka_unit_test(key_outlives_free),
		cmocka_unit_test(key_ignores_mprotect),
		cmocka_unit_test(discarded_pages_read_as_zeros),
		cmocka_unit_test(discarding_some_leaves_the_rest),
		cmocka_unit_test(discarding_needs_no_descriptor),
		cmocka_unit_test(other_advice_is_taken_as_by_private_memory),
		cmocka_unit_test(key_follows_mremap),
		cmocka_unit_test(growing_half_of_a_region_adds_zeros),
		cmocka_unit_test(realloc_keeps_the_bytes),
		cmocka_unit_test(shared_memory_is_kept_too),
		cmocka_unit_test(private_file_keeps_its_contents),
		cmocka_unit_test(overlapping_regions_are_one_memory),
		cmocka_unit_test(memory_is_as_it_was_afterwards),
		cmocka_unit_test(child_has_its_own_copy),
		cmocka_unit_test(child_lacks_what_it_was_not_to_get),
		cmocka_unit_test(raw_calls_and_patches_find_their_way),
		cmocka_unit_test(advice_on_a_part_holds_across_fork),
		cmocka_unit_test(child_can_mremap),
		cmocka_unit_test(childs_first_stores_stay_its_own),
		cmocka_unit_test(what_realloc_gave_back_is_gone),
		cmocka_unit_test(new_access_keeps_the_old_pages),
		cmocka_unit_test(key_outlives_a_queue_in_its_pages),
	};

	pthread_atfork(NULL, NULL, scribble);
	/* With a second thread, pages move only while that one is held. */
	if (argc > 1 && !strcmp(argv[1], "threaded"))
		start_idle_thread();
	return cmocka_run_group_tests(tests, loop_setup, loop_teardown);
}
