/* What the topology tests share. */
#pragma once

#include "net/change.h"
#include "net/names.h"
#include "topology/topology.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

/* What the last read_text() told the user. */
static char complaint[2048];

static inline int read_text(struct topology **t, const char *text, size_t size)
{
	int file = memfd_create("file", 0), log = memfd_create("log", 0), saved = dup(2), err;
	char path[32];

	assert_int_equal(write(file, text, size), size);
	snprintf(path, sizeof(path), "/dev/fd/%d", file);
	dup2(log, 2);
	err = topology_read(t, path);
	dup2(saved, 2);
	memset(complaint, 0, sizeof(complaint));
	assert_true(pread(log, complaint, sizeof(complaint) - 1, 0) >= 0);
	close(file);
	close(log);
	close(saved);
	return err;
}

static inline struct topology *parse(const char *text)
{
	struct topology *t = NULL;

	if (read_text(&t, text, strlen(text)))
		fail_msg("refused: %s", complaint);
	return t;
}

/* Consumes @t, and trains the links. */
static inline void install(struct topology *t)
{
	assert_true(arena_base || arena_create() >= 0);
	assert_int_equal(topology_install(t), 0);
	topology_free(t);
	link_train_all();
}

/* For free(). */
static inline char *dump(void)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	topology_dump(out);
	fclose(out);
	return text;
}

static inline void assert_counts(const struct topology *t, u32 switches, u32 adapters, u32 links)
{
	struct topology_counts counts = topology_count(t);

	assert_int_equal(counts.switches, switches);
	assert_int_equal(counts.adapters, adapters);
	assert_int_equal(counts.links, links);
}
