/* Adds the running kernel's programs to a set. */
#include "log.h"
#include "programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *describe(int err)
{
	return err == -EPERM ? "not permitted: this needs root (CAP_SYS_ADMIN)" : strerror(-err);
}

/* The kernel answers for any kind of BPF object, each with its own structure, so ask first. */
static bool is_kind(int fd, const char *kind)
{
	char path[32], target[32] = "";

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return readlink(path, target, sizeof(target) - 1) > 0 && strstr(target, kind);
}

/* A program without its BTF still has names and addresses, so only lack of memory is a failure. */
static int find_btf(struct bpflines_programs *set, uint32_t id, struct btf **btf)
{
	for (size_t i = 0; i < set->nr_btfs; i++) {
		if (set->btfs[i].from_kernel && set->btfs[i].id == id) {
			*btf = set->btfs[i].btf;
			return 0;
		}
	}
	*btf = btf__load_from_kernel_by_id(id);
	if (*btf)
		return bl_programs_add_btf(set, (struct shared_btf){ id, true, *btf });
	log_warning(&set->log, "cannot read BTF %u: %s", id, describe(-errno));
	return 0;
}

int bpflines_programs_add_fd(struct bpflines_programs *set, int prog_fd)
{
	struct bpflines_block *block;
	struct btf *btf = NULL;
	int err = bpflines_block_fetch(prog_fd, BPFLINES_ALL_ARRAYS, &block);

	if (err)
		return log_error(&set->log, err, "cannot read a program: %s", describe(err));
	if (block->info.btf_id)
		err = find_btf(set, block->info.btf_id, &btf);
	if (err)
		free(block);
	else
		err = bl_programs_add_block(set, block, btf);
	return log_if_out_of_memory(&set->log, err);
}

static int add_id(struct bpflines_programs *set, uint32_t id, bool may_be_gone)
{
	int fd = bpf_prog_get_fd_by_id(id);
	int err = fd < 0 ? -errno : 0;

	if (err == -ENOENT)
		return may_be_gone ? 0 : log_error(&set->log, err, "no program has id %u", id);
	if (err)
		return log_error(&set->log, err, "cannot open program %u: %s", id, describe(err));
	err = bpflines_programs_add_fd(set, fd);
	close(fd);
	return err;
}

int bpflines_programs_add_id(struct bpflines_programs *set, uint32_t id)
{
	return add_id(set, id, false);
}

int bpflines_programs_add_all(struct bpflines_programs *set)
{
	__u32 id = 0;

	while (!bpf_prog_get_next_id(id, &id)) {
		int err = add_id(set, id, true);

		if (err)
			return err;
	}
	if (errno == ENOENT)
		return 0;
	return log_error(&set->log, -errno, "cannot list the kernel's programs: %s",
			 describe(-errno));
}

/* The program that a link attaches, or 0. */
static uint32_t linked_program(int fd)
{
	struct bpf_link_info info = { 0 };
	__u32 size = sizeof(info);

	/* The kernel calls a new link bpf_link, and one opened again bpf-link. */
	return is_kind(fd, "link") && !bpf_obj_get_info_by_fd(fd, &info, &size) ? info.prog_id : 0;
}

int bpflines_programs_add_pinned(struct bpflines_programs *set, const char *path)
{
	int fd = bpf_obj_get(path);
	uint32_t id;
	int err;

	if (fd < 0 && errno == EACCES)
		return log_error(&set->log, -EACCES,
				 "%s: not a pinned BPF object, or not one that you may open", path);
	if (fd < 0)
		return log_error(&set->log, -errno, "%s: %s", path, describe(-errno));
	id = linked_program(fd);
	if (id)
		err = bpflines_programs_add_id(set, id);
	else if (is_kind(fd, "bpf-prog"))
		err = bpflines_programs_add_fd(set, fd);
	else
		err = log_error(&set->log, -EINVAL, "%s: not a program, nor a link to one", path);
	close(fd);
	return err;
}
