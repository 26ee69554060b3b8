#include "loop.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

struct side loop;

int loop_setup(void **state)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	assert_true(devices && devices[0]);
	side_open_device(&loop, ibv_open_device(devices[0]), (struct side_options){});
	ibv_free_device_list(devices);
	loop.attr.timeout = 18;
	side_connect(&loop, side_contact(&loop));
	return 0;
}

int loop_teardown(void **state)
{
	side_close(&loop);
	return 0;
}

void map_over(void *pages, size_t size)
{
	assert_ptr_equal(
		mmap(pages, size, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
		pages);
}

uint8_t *map_pages(size_t size)
{
	uint8_t *pages = mmap(NULL, size + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(pages, MAP_FAILED);
	map_over(pages + PAGE, size);
	return pages + PAGE;
}

void unmap_pages(uint8_t *pages, size_t size)
{
	assert_int_equal(munmap(pages - PAGE, size + 2 * PAGE), 0);
}

struct ibv_mr *register_pages(void *address, size_t size)
{
	struct ibv_mr *mr = ibv_reg_mr(loop.pd, address, size, FULL_ACCESS);

	assert_non_null(mr);
	return mr;
}

void deregister(struct ibv_mr *mr)
{
	assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void transfer(const struct ibv_mr *mr, size_t offset, size_t size, enum ibv_wr_opcode opcode)
{
	post(&loop, (struct contact){ .address = (uintptr_t)mr->addr + offset, .rkey = mr->rkey },
	     opcode, size);
	expect(&loop, IBV_WC_SUCCESS);
}

void key_fill(const struct ibv_mr *mr, size_t offset, size_t size, uint32_t seed)
{
	fill_pattern(loop.buffer, size, seed);
	transfer(mr, offset, size, IBV_WR_RDMA_WRITE);
}

bool key_has(const struct ibv_mr *mr, size_t offset, size_t size, uint32_t seed)
{
	memset(loop.buffer, 0, size);
	transfer(mr, offset, size, IBV_WR_RDMA_READ);
	return has_pattern(loop.buffer, size, seed);
}

int count_mappings(const char *text)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];
	int count = 0;

	assert_non_null(maps);
	while (fgets(line, sizeof(line), maps))
		count += !!strstr(line, text);
	fclose(maps);
	return count;
}

char *describe_mappings(const void *start, size_t size)
{
	FILE *smaps = fopen("/proc/self/smaps", "r"), *out;
	char line[512], *text = NULL, *rest;
	bool is_within = false;
	size_t length;

	assert_non_null(smaps);
	out = open_memstream(&text, &length);
	while (fgets(line, sizeof(line), smaps)) {
		uintptr_t from = strtoull(line, &rest, 16);

		if (*rest == '-')
			is_within = from - (uintptr_t)start < size;
		if (is_within && (*rest == '-' || !strncmp(line, "VmFlags", strlen("VmFlags"))))
			fputs(line, out);
	}
	fclose(out);
	fclose(smaps);
	return text;
}

static void *idle(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

void start_idle_thread(void)
{
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, idle, NULL), 0);
}
