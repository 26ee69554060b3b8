/*
 * libbpflines: from samples in BPF code to the source lines that made it.
 *
 * A function that can fail returns 0 or -errno. Names and source text are the file's own bytes:
 * escape them before they reach a terminal. One object serves one thread at a time.
 */
#ifndef BPFLINES_H
#define BPFLINES_H

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The linear block: a program's bpf_prog_info and its arrays in one allocation. */

enum bpflines_array {
	BPFLINES_JITED_INSNS,
	BPFLINES_XLATED_INSNS,
	BPFLINES_MAP_IDS,
	BPFLINES_JITED_KSYMS,
	BPFLINES_JITED_FUNC_LENS,
	BPFLINES_FUNC_INFO,
	BPFLINES_LINE_INFO,
	BPFLINES_JITED_LINE_INFO,
	BPFLINES_PROG_TAGS,
	BPFLINES_NR_ARRAYS
};

#define BPFLINES_BIT(array) (UINT64_C(1) << (array))
#define BPFLINES_ALL_ARRAYS (BPFLINES_BIT(BPFLINES_NR_ARRAYS) - 1)

/*
 * The arrays start info_len bytes after the start of info, in bit order. Each starts on an 8-byte
 * boundary, and padding is zero. Release a block with free().
 */
struct bpflines_block {
	uint32_t info_len; /* the size of bpf_prog_info that the library was built with */
	uint32_t data_len; /* the arrays, padding included */
	uint64_t arrays;   /* BPFLINES_BIT() of each array present */
	struct bpf_prog_info info;
};

/* Asks the kernel for the chosen arrays. Those that it hides from the caller lose their bit. */
int bpflines_block_fetch(int prog_fd, uint64_t arrays, struct bpflines_block **block);

/*
 * Reads a stored block, aligned or packed, from any address; swapped says that it is in the other
 * byte order. Fails with -ENODATA if it is longer than size, and with -EBADMSG if an array does not
 * fit in it. *offset receives the block's stored size or, on failure, where the bad field is.
 */
int bpflines_block_read(const void *bytes, size_t size, bool swapped, struct bpflines_block **block,
			size_t *offset);

/* To store a block: convert it to offsets, write bpflines_block_size() bytes, convert it back. */
void bpflines_block_to_offsets(struct bpflines_block *block);
void bpflines_block_to_pointers(struct bpflines_block *block);
size_t bpflines_block_size(const struct bpflines_block *block);

/* An array and its number of elements; NULL and 0 if it is absent. The block must hold pointers. */
const void *bpflines_block_array(const struct bpflines_block *block, enum bpflines_array array,
				 uint32_t *count);

/* Messages. Whatever is given a log reports each failure to it, naming the file and the offset. */

enum bpflines_level {
	BPFLINES_ERROR,
	BPFLINES_WARNING
};

struct bpflines_log {
	void (*print)(void *context, enum bpflines_level level, const char *message);
	void *context;
};

/* Programs: blocks joined with their BTF. All of this lives as long as the set that holds it. */

struct bpflines_line {
	uint32_t offset; /* of its first machine instruction, in the function */
	uint32_t insn;	 /* the index of its first BPF instruction, in the program */
	uint32_t number; /* 0 for code that the compiler made up */
	uint32_t column;
	const char *file;
	const char *text;
};

struct bpflines_function {
	const char *name; /* empty if unknown */
	char tag[2 * BPF_TAG_SIZE + 1];
	uint64_t address;
	uint32_t size;
	const struct bpflines_line *lines; /* by offset */
	const uint32_t *offsets;	   /* theirs again, packed for searching */
	size_t nr_lines;
	const uint8_t *code; /* size bytes of machine code, or NULL if the block lacks them */
};

struct bpflines_program {
	const char *name; /* the entry function's, else the kernel's short name; may be empty */
	char tag[2 * BPF_TAG_SIZE + 1];
	const struct bpflines_block *block;
	uint32_t stored_info_len; /* as the block was in its file, before it was aligned */
	uint32_t stored_data_len;
	/* The entry comes first. There are none if addresses are hidden. */
	const struct bpflines_function *functions;
	size_t nr_functions;
	const char *why_no_lines; /* the cause and the remedy, or NULL if it has lines */
};

struct bpflines_programs;

/* The log may be NULL. It is copied. */
int bpflines_programs_new(const struct bpflines_log *log, struct bpflines_programs **set);
void bpflines_programs_free(struct bpflines_programs *set);

int bpflines_programs_add_fd(struct bpflines_programs *set, int prog_fd);
int bpflines_programs_add_id(struct bpflines_programs *set, uint32_t id);
/* The path names a pinned program, or a pinned link to one. */
int bpflines_programs_add_pinned(struct bpflines_programs *set, const char *path);
int bpflines_programs_add_all(struct bpflines_programs *set);
/* The programs of a snapshot or a recording; "-" is standard input. */
int bpflines_programs_add_file(struct bpflines_programs *set, const char *path);

/* In the order of adding; NULL past the last. */
const struct bpflines_program *bpflines_programs_at(const struct bpflines_programs *set,
						    size_t index);

/* Writes a snapshot, whole or not at all, for its owner's eyes only; "-" is standard output. */
int bpflines_programs_save(const struct bpflines_programs *set, const char *path);

/* The line that made the byte at this offset, or NULL. */
const struct bpflines_line *bpflines_function_line(const struct bpflines_function *function,
						   uint64_t offset);

/* Files: a recording or a snapshot, with what was at each address and when. */

/* One stay of one function at one address. */
struct bpflines_symbol {
	size_t index;		   /* for bpflines_file_symbol(), and for tables of your own */
	const char *name;	   /* the kernel's: bpf_prog_TAG_NAME, or a trampoline's */
	const char *function_name; /* NAME alone or, without one, the above */
	uint64_t address;
	uint32_t size;
	uint64_t loaded, unloaded;		  /* on the clock of the samples */
	const struct bpflines_program *program;	  /* NULL if the file lacks it */
	const struct bpflines_function *function; /* likewise */
	bool assumed; /* only a snapshot puts it at this address: the recording never names it */
};

enum bpflines_space {
	BPFLINES_KERNEL,
	BPFLINES_USER,
	BPFLINES_GUEST /* or a hypervisor */
};

struct bpflines_frame {
	uint64_t address; /* for a caller, the return address less one: that is inside the call */
	enum bpflines_space space;
	const struct bpflines_symbol *symbol; /* NULL outside BPF code */
	const struct bpflines_line *line;     /* NULL if unknown */
};

struct bpflines_sample {
	size_t event; /* for bpflines_file_event() */
	uint64_t time;
	const struct bpflines_frame *frames; /* the sampled address, then its callers */
	size_t nr_frames;		     /* at least one */
};

struct bpflines_file;

/*
 * "-" is standard input. The programs in extra stand in for those that the file lacks, and must
 * outlive it. Both extra and log may be NULL. A truncated file opens, with a warning.
 */
int bpflines_file_open(const char *path, const struct bpflines_programs *extra,
		       const struct bpflines_log *log, struct bpflines_file **file);
void bpflines_file_close(struct bpflines_file *file);

/*
 * Gives lines to the functions that the file names but does not store, from another file of the
 * same run, say. Unlike extra above, this adds no symbol. The set must outlive the file.
 */
int bpflines_file_borrow(struct bpflines_file *file, const struct bpflines_programs *set);

bool bpflines_file_is_snapshot(const struct bpflines_file *file);
const struct bpflines_programs *bpflines_file_programs(const struct bpflines_file *file);
/* In the order of loading; NULL past the last. */
const struct bpflines_symbol *bpflines_file_symbol(const struct bpflines_file *file, size_t index);
/* The name of a recorded event, or eventINDEX if the file lacks that; NULL past the last. */
const char *bpflines_file_event(const struct bpflines_file *file, size_t index);
/* Whether the event's samples have the kernel's call chains. */
bool bpflines_file_has_callers(const struct bpflines_file *file, size_t event);
/* The recorded machine, as uname -m names it, or NULL if the file does not say. */
const char *bpflines_file_arch(const struct bpflines_file *file);
/* Where the recorded kernel's text began (_text or _stext), or 0 if the file does not say. */
uint64_t bpflines_file_kernel_text(const struct bpflines_file *file);

#define BPFLINES_CALLERS 1u	/* resolve call chains too */
#define BPFLINES_BPF_CALLERS 2u /* only those callers that are in BPF code, which is faster */

/* The sample is valid during the call. A result other than 0 ends the walk, and is its result. */
typedef int bpflines_visit_fn(void *context, const struct bpflines_sample *sample);

/* Visits every sample in the order of the file. Memory does not grow with their number. */
int bpflines_file_samples(struct bpflines_file *file, unsigned int flags, bpflines_visit_fn *visit,
			  void *context);

/* The cause and the remedy, as static text: for a symbol that gave no line, */
const char *bpflines_why_no_lines(const struct bpflines_file *file,
				  const struct bpflines_symbol *symbol);
/* for a file that holds no program, */
const char *bpflines_why_no_programs(const struct bpflines_file *file);
/* and for one with no sample in BPF code. */
const char *bpflines_why_no_samples(const struct bpflines_file *file);

#ifdef __cplusplus
}
#endif

#endif
