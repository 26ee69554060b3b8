/*
 * A QP that is connected to itself, to see which pages a key has. It takes the first device there
 * is, so tests that use only this also run on Soft-RoCE.
 */
#pragma once

#include "child.h"

#include <sys/mman.h>

#define PAGE 4096UL
#define READ_WRITE (PROT_READ | PROT_WRITE)

extern struct side loop;

/* cmocka's fixtures for a group. */
int loop_setup(void **state);
int loop_teardown(void **state);

/* Private, anonymous memory between two pages that nothing can merge with; and its end. */
uint8_t *map_pages(size_t size);
void unmap_pages(uint8_t *pages, size_t size);
/* New memory in place of the old. */
void map_over(void *pages, size_t size);

struct ibv_mr *register_pages(void *address, size_t size);
void deregister(struct ibv_mr *mr);

/* These go through the region's rkey, for at most SIDE_BYTES from @offset. */
void key_fill(const struct ibv_mr *mr, size_t offset, size_t size, uint32_t seed);
bool key_has(const struct ibv_mr *mr, size_t offset, size_t size, uint32_t seed);

/* The lines of /proc/self/maps that contain @text. */
int count_mappings(const char *text);
/* All that /proc/self/smaps says of a range, but for how much of it is in memory. Free it. */
char *describe_mappings(const void *start, size_t size);

/* It sleeps for as long as the process lasts. */
void start_idle_thread(void);
