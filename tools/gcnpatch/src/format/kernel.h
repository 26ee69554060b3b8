/* A kernel or function, and the places where its container counts what it needs. */
#pragma once

#include "format/layer.h"
#include "isa/chip.h"

#define UNKNOWN_TARGET "unknown"

/* amd_kernel_code_t, which goes before the code in ROCm v2, OpenCL 2.0 and later Mesa files. */
#define KERNEL_HEADER_SIZE 256
/* kernel_descriptor_t, which replaces it from ROCm v3 on. */
#define DESCRIPTOR_SIZE 64
/* In both: the distance from the record to the code, 64 bits. */
#define ENTRY_DISTANCE 16

/* Other fields of a descriptor. A header has the last three in the same places. */
enum {
	DESCRIPTOR_LDS = 0,
	DESCRIPTOR_SCRATCH = 4,
	DESCRIPTOR_KERNARG = 8,
	DESCRIPTOR_RSRC3 = 44,
	DESCRIPTOR_RSRC1 = 48,
	DESCRIPTOR_RSRC2 = 52,
	DESCRIPTOR_PROPERTIES = 56,
};

enum count_kind {
	COUNT_VGPRS,
	COUNT_SGPRS,
	COUNT_SGPRS_BUT_VCC,
	COUNT_RSRC1, /* both counts, in blocks */
	COUNT_RSRC3, /* where the accumulators start, on chips with ACC_UNIFIED */
	COUNT_LDS,
	COUNT_RSRC2, /* LDS, in blocks */
	COUNT_SCRATCH,
	COUNT_SCRATCH_WORDS,
	COUNT_TMPRING, /* a wave's scratch, in blocks */
};

struct count_field {
	size_t at; /* in the layer */
	enum count_kind kind;
	uint8_t size;
};

/* A symbol that names a place in code. */
struct label {
	size_t at; /* in the layer */
	const char *name;
};

struct kernel {
	struct gcnpatch_kernel public; /* first, so that one converts to the other */
	const struct layer *layer;
	size_t at;		    /* of the code, in the layer */
	struct span name;	    /* as the file has it */
	struct isa isa;		    /* without a chip if we cannot decode its code */
	size_t index;		    /* in the file, among kernels or among functions */
	const struct label *labels; /* in order */
	size_t label_count;

	enum {
		RECORD_NONE,
		RECORD_HEADER,
		RECORD_DESCRIPTOR,
	} record;
	size_t record_at;
	struct count_field fields[12];
	size_t field_count;
	struct gcnpatch_registers metadata; /* 0 where there is none */
	bool reserves_sgprs; /* the driver adds VCC and the like to the count itself */
};

static inline const struct kernel *kernel_of(const struct gcnpatch_kernel *public)
{
	return (const struct kernel *)public;
}

static inline struct span kernel_code(const struct kernel *kernel)
{
	return span_at(kernel->public.code, kernel->public.size);
}

/* The caller has checked that the layer holds the code. */
int kernel_add(struct layer *layer, struct span name, size_t at, size_t size,
	       struct kernel **kernel);
int function_add(struct layer *layer, struct span name, size_t at, size_t size,
		 struct kernel **function);
void kernel_set_target(struct kernel *kernel, const char *target);
/* Fails unless we can decode the kernel's code. */
int kernel_check_chip(const struct kernel *kernel);

void kernel_add_field(struct kernel *kernel, enum count_kind kind, size_t at, size_t size);
/* From pairs of a hardware register's number and its value, 32 bits each, inside the layer. */
void kernel_add_config(struct kernel *kernel, struct span pairs);
void kernel_add_descriptor(struct kernel *kernel, size_t at);

/* The header's size if these bytes start with one, else 0. */
size_t kernel_header_size(struct span bytes);
/* Adds the kernel that this range of the layer holds: a header, then the code. */
int kernel_add_with_header(struct layer *layer, struct span name, size_t at, size_t size,
			   struct kernel **kernel);
