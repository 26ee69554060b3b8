/* What a BPF object file knows and the kernel is never told: which inlined call made each line. */
#pragma once

#include <bpflines.h>
#include <libelf.h>

/* One inlined call. */
struct scope {
	char *name;		    /* of the function that was inlined */
	struct bpflines_line start; /* where that is defined */
	struct bpflines_line call;
	const struct scope *parent; /* the inlined call that this call is in, or NULL */
	unsigned int depth;	    /* 1 without a parent */
};

/* A record of .BTF.ext. Its offset is in bytes, in its section. */
struct object_line {
	struct bpflines_line line;
	const struct scope *scope; /* NULL in the function's own code */
};

struct object_function {
	const char *name;
	uint32_t section, offset;
	struct object_line *lines; /* by offset */
	size_t nr_lines;
	struct scope **scopes; /* these own their names of files */
	size_t nr_scopes;
	bool has_dwarf, matched;
};

struct object {
	const char *path;
	struct btf *btf;
	struct object_function *functions; /* by section and offset */
	size_t nr_functions;
};

/* Returns the exit status. Free the object even on failure. */
int object_read(struct object *object, const char *path);
void object_free(struct object *object);

/* The contents of the section with this name, or NULL. */
const Elf_Data *object_section(Elf *elf, const char *name);

/* The second half of object_read(): gives each line its scope. */
int object_read_dwarf(struct object *object, Elf *elf);
