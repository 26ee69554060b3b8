/* SPDX-License-Identifier: MIT */
/*
 * libgcnpatch finds AMD GPU kernels in their binaries and replaces their machine code.
 *
 * A function that can fail returns 0 or -errno, and leaves a message for gcnpatch_error().
 * What a file hands out lives until gcnpatch_close(). Running out of memory aborts, unless
 * gcnpatch_on_out_of_memory() says otherwise.
 */
#ifndef GCNPATCH_H
#define GCNPATCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

struct gcnpatch_file;

/* Bytes that the caller owns: release data with free(). */
struct gcnpatch_buffer {
	uint8_t *data;
	size_t size;
};

struct gcnpatch_registers {
	unsigned int vgprs;
	unsigned int sgprs; /* with VCC and the other reserved ones, except in OpenCL 1.2 files */
	unsigned int agprs; /* accumulators, where they are counted apart: gfx90a to gfx950 */
};

/* A kernel, or a function that kernels call. A function has no counts or sizes of its own. */
struct gcnpatch_kernel {
	const char *name;   /* printable ASCII: any other byte is written \xNN */
	const char *target; /* such as "gfx90a:xnack+", or "unknown" */
	const uint8_t *code;
	size_t size;	   /* of the instructions alone */
	size_t offset;	   /* from the start of the file, or of the unpacked bundle if compressed */
	bool compressed;   /* lies in a compressed bundle */
	unsigned int copy; /* from 1, among the kernels of this name and target */
	unsigned int wavefront_size;
	struct gcnpatch_registers registers;
	unsigned int lds_size;	   /* bytes for each work-group */
	unsigned int scratch_size; /* bytes for each work-item */
	bool is_function;
};

/* The forms in which a binary can hold a program. Only the ISA runs. */
enum gcnpatch_form {
	GCNPATCH_IR = 1 << 0,
	GCNPATCH_IL = 1 << 1,
	GCNPATCH_ISA = 1 << 2,
};

/* A container, or something in one. A part lies in the last part before it of smaller depth. */
struct gcnpatch_part {
	const char *description;
	unsigned int depth;
	unsigned int form; /* an enum gcnpatch_form, or 0 for a container */
	size_t offset;	   /* counted as a kernel's */
	size_t size;
	const struct gcnpatch_kernel *kernel; /* if form is GCNPATCH_ISA */
};

/* Why this thread's last failing call failed. */
const char *gcnpatch_error(void);
/* For the whole process. The handler must not return; it may call exit(). */
void gcnpatch_on_out_of_memory(void (*handler)(void));

int gcnpatch_open(const char *path, struct gcnpatch_file **file);
/* The bytes are not copied, and must outlive the file. */
int gcnpatch_open_memory(const void *data, size_t size, struct gcnpatch_file **file);
void gcnpatch_close(struct gcnpatch_file *file);

/* In the file's order; NULL past the last. */
const struct gcnpatch_kernel *gcnpatch_kernel(const struct gcnpatch_file *file, size_t index);
const struct gcnpatch_kernel *gcnpatch_function(const struct gcnpatch_file *file, size_t index);
const struct gcnpatch_part *gcnpatch_part(const struct gcnpatch_file *file, size_t index);

/*
 * The settings in a kernel's descriptor other than its counts and sizes, by their .amdhsa_
 * directives. The name of each, or NULL past the last. A setting that the kernel lacks is 0.
 */
const char *gcnpatch_directive(const struct gcnpatch_kernel *kernel, size_t index,
			       unsigned int *value);

/* Names the chip of the kernels whose target is "unknown", as in most Mesa binaries. */
int gcnpatch_assume_target(struct gcnpatch_file *file, const char *target);

/*
 * NULL and 0 match any kernel, and a name matches functions too. The target "gfx90a" also matches
 * "gfx90a:xnack+".
 */
struct gcnpatch_query {
	const char *name;
	const char *target;
	unsigned int copy;
};

/* Every match, in an array to free(). -ENOENT if there is none; the message lists the choices. */
int gcnpatch_select(const struct gcnpatch_file *file, const struct gcnpatch_query *query,
		    const struct gcnpatch_kernel ***kernels, size_t *count);
/* The same, with functions even if the query has no name. They follow the kernels. */
int gcnpatch_select_all(const struct gcnpatch_file *file, const struct gcnpatch_query *query,
			const struct gcnpatch_kernel ***kernels, size_t *count);
/* The only match. -ENOTUNIQ if there are several. */
int gcnpatch_find(const struct gcnpatch_file *file, const struct gcnpatch_query *query,
		  const struct gcnpatch_kernel **kernel);

enum gcnpatch_listing_flags {
	GCNPATCH_NO_OFFSETS = 1 << 0, /* leave out the comment that gives each line's offset */
};

/*
 * Writes a listing of each kernel, which gcnpatch_assemble() takes back to the same bytes.
 * Both run llvm-mc, and return -ENOTSUP if it is missing or does not know the chip; listings
 * for gfx6 and gfx7 do without it.
 */
int gcnpatch_disassemble(const struct gcnpatch_kernel *const *kernels, size_t count,
			 unsigned int flags, FILE *out);
/*
 * Assembles text for the kernel's chip. Messages call the text source_name. It fails if the text
 * asks for more than code and registers, such as another LDS size: gcnpatch_apply() takes that.
 */
int gcnpatch_assemble(const struct gcnpatch_kernel *kernel, const char *source_name,
		      const char *text, size_t size, struct gcnpatch_buffer *code);

struct gcnpatch_request {
	const uint8_t *code;
	size_t size;
	struct gcnpatch_registers registers; /* counts to raise; 0 keeps one as it is */
	bool grow;
	bool strip_ir;
	void (*warn)(void *context, const char *message); /* may be NULL */
	void *context;
};

/*
 * Checks the new code, and returns the bytes of a whole new file. The open file stays as it is.
 * -EFBIG: the code needs grow. -ERANGE: it needs more registers.
 */
int gcnpatch_patch(const struct gcnpatch_kernel *kernel, const struct gcnpatch_request *request,
		   struct gcnpatch_buffer *result);

/* A request, and all else that a patch can do. */
struct gcnpatch_change {
	struct gcnpatch_request request;
	const char *source_name; /* if set, the request's code is assembly text of this name */
	bool keep_code;		 /* ignore the request's code */
	bool trust_pc;		 /* only warn where code moves and an address cannot be followed */
	const unsigned int *lds_size, *scratch_size; /* NULL keeps one as it is */
	unsigned int workgroup_size;		     /* lowers the largest size allowed, unless 0 */
};

/* A patched file. It shares the unchanged bytes with the open file, and must not outlive it. */
struct gcnpatch_result;

/* As gcnpatch_patch(), but with memory for the changed code object alone. */
int gcnpatch_apply(const struct gcnpatch_kernel *kernel, const struct gcnpatch_change *change,
		   struct gcnpatch_result **result);
int gcnpatch_write(const struct gcnpatch_result *result, FILE *out);
void gcnpatch_discard(struct gcnpatch_result *result);

enum gcnpatch_difference {
	GCNPATCH_SAME,
	GCNPATCH_REBASED, /* only the distances in PC-relative references differ */
	GCNPATCH_CHANGED,
};

/* Compares two kernels' code. */
enum gcnpatch_difference gcnpatch_compare(const struct gcnpatch_kernel *a,
					  const struct gcnpatch_kernel *b);

#ifdef __cplusplus
}
#endif

#endif
