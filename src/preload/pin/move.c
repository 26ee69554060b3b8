#include "preload/pin/move.h"

#include "preload/pin/hold.h"
#include "shm/process.h"

#include <sys/mman.h>

/* At most so many bytes exist twice. */
#define CHUNK_BYTES (16UL << 20)
#define READ_WRITE (PROT_READ | PROT_WRITE)

#define PAGE_PRESENT (1ULL << 63)
#define PAGE_SWAPPED (1ULL << 62)
#define PAGE_OF_FILE (1ULL << 61)

struct run {
	u64 start, end;
};

/* Reads /proc/self/pagemap. */
struct page_scan {
	int fd;
	u64 end;
	u64 batch_start, batch_end;
};

static u64 offset_in_extent(const struct mapping *mapping)
{
	return mapping->offset & ((1ULL << PIN_SLOT_SHIFT) - 1);
}

u64 parked_address(const struct mapping *mapping)
{
	return extent_of(mapping)->parked + offset_in_extent(mapping);
}

bool is_locked(const struct mapping *mapping)
{
	return sys_call(msync, mapping->start, mapping_length(mapping), MS_ASYNC | MS_INVALIDATE) ==
	       -EBUSY;
}

static u64 reserve(u64 length, u64 like)
{
	return (uintptr_t)sys_mmap(mapping_place_aside(length, like), length, PROT_NONE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* An empty mapping stays behind, so that there is never a hole for another's mmap() to take. */
static bool transplant(u64 from, u64 to, u64 length)
{
	return sys_call(mremap, from, length, length,
			MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, to) >= 0;
}

/* Not memcpy(), in which a sanitizer would object to the bytes between the program's objects. */
static void copy_pages(u64 to, u64 from, u64 length)
{
	for (u64 i = 0; i < length; i += sizeof(u64))
		*(volatile u64 *)u64_to_ptr(to + i) = *(const volatile u64 *)u64_to_ptr(from + i);
}

/* Whether a page has contents of the process's own. If that cannot be told, it may have. */
static inline bool is_touched(struct page_scan *scan, u64 page)
{
	u64 entry;

	if (unlikely(page >= scan->batch_end)) {
		long size = min((scan->end - page) / PAGE_BYTES, PAGEMAP_BATCH) * sizeof(u64);

		if (sys_call(pread64, scan->fd, books->pagemap, size,
			     page / PAGE_BYTES * sizeof(u64)) != size)
			return true;
		scan->batch_start = page;
		scan->batch_end = page + size / sizeof(u64) * PAGE_BYTES;
	}
	entry = books->pagemap[(page - scan->batch_start) / PAGE_BYTES];
	return entry & (PAGE_PRESENT | PAGE_SWAPPED) && !(entry & PAGE_OF_FILE);
}

/* Finds the next touched pages after @run, up to a chunk of them. */
static bool next_touched(struct page_scan *scan, struct run *run)
{
	u64 page = run->end;

	while (page < scan->end && !is_touched(scan, page))
		page += PAGE_BYTES;
	run->start = page;
	while (page < min(scan->end, run->start + CHUNK_BYTES) && is_touched(scan, page))
		page += PAGE_BYTES;
	run->end = page;
	return run->start < run->end;
}

/* The same for pages that the pin file has, in the terms of a mapping of it. */
static bool next_data(const struct mapping *mapping, struct run *run)
{
	u64 shift = mapping->offset - mapping->start;
	long data = sys_call(lseek, books->file, run->end + shift, SEEK_DATA);

	run->start = run->end = data < 0 ? mapping->end : min(data - shift, mapping->end);
	if (run->start == mapping->end)
		return false;
	/* The search for a hole takes as long as the run is, so it is made for a whole one. */
	run->end = min(sys_call(lseek, books->file, data, SEEK_HOLE) - shift, mapping->end);
	return true;
}

void drop_pages(const struct extent *extent, u64 start, u64 end)
{
	sys_call(fallocate, books->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		 extent_offset(extent) + start, end - start);
}

static bool map_file(const struct mapping *mapping, int kind)
{
	return sys_mmap(u64_to_ptr(mapping->start), mapping_length(mapping), mapping->protection,
			kind | MAP_FIXED | MAP_NORESERVE, books->file, mapping->offset);
}

/* So that the program takes no page fault that it would not have taken. */
static void populate(const struct mapping *mapping)
{
	for (struct run run = { .end = mapping->start }; next_data(mapping, &run);)
		sys_call(madvise, run.start, run.end - run.start, MADV_POPULATE_READ);
}

bool map_again(const struct mapping *mapping, int kind)
{
	bool locked = is_locked(mapping);

	if (!map_file(mapping, kind))
		return false;
	if (locked)
		sys_call(mlock2, mapping->start, mapping_length(mapping), MLOCK_ONFAULT);
	if (kind == MAP_SHARED)
		populate(mapping);
	return true;
}

/* @chunk says what is to be mapped there. Between the two calls the range reads as zeros. */
static bool swap_in_file(const struct mapping *chunk, u64 parked)
{
	u64 length = mapping_length(chunk);
	bool done;

	/* Linux forgets where a mapping came from, if no page of it was ever touched. */
	sys_call(madvise, chunk->start, PAGE_BYTES, MADV_POPULATE_WRITE);
	if (!hold_is_intact())
		return false;
	exchange(&self.process->swaps, self.process->swaps + 1);
	done = transplant(chunk->start, parked, length);
	if (done && !map_file(chunk, MAP_SHARED)) {
		transplant(parked, chunk->start, length);
		done = false;
	}
	exchange(&self.process->swaps, self.process->swaps + 1);
	if (done)
		sys_call(madvise, parked, length, MADV_DONTNEED);
	return done;
}

/* Copies from the start of @chunk, and ends it where a chunk's worth has been copied. */
static bool copy_out(struct mapping *chunk, struct page_scan *scan, bool whole)
{
	struct run run = { chunk->start, min(chunk->end, chunk->start + CHUNK_BYTES) };
	u64 copied = 0;

	if (!whole)
		run.end = run.start;
	while (copied < CHUNK_BYTES && (whole ? !copied : next_touched(scan, &run))) {
		long length = run.end - run.start;

		if (sys_call(pwrite64, books->file, run.start, length,
			     chunk->offset + (run.start - chunk->start)) != length)
			return false;
		copied += length;
	}
	chunk->end = run.end;
	return true;
}

struct extent *move_out(const struct mapping *mapping, int pagemap)
{
	struct page_scan scan = { .fd = pagemap, .end = mapping->end };
	u64 length = min(mapping_length(mapping), 1ULL << (PIN_SLOT_SHIFT - 1));
	struct extent *extent = extent_alloc();
	struct mapping moved = *mapping;
	bool locked = is_locked(mapping);

	if (!extent)
		return NULL;
	*extent = (struct extent){ mapping->start, 0, reserve(length, mapping->start),
				   .parked_length = length };
	moved.offset = extent_offset(extent);
	scan.end = mapping->start + length;
	if (locked)
		sys_call(munlock, mapping->start, length);
	while (extent->parked && extent->length < length) {
		struct mapping chunk = moved;

		mapping_clip(&chunk, mapping->start + extent->length, scan.end);
		/* A file's pages have contents before they are touched. */
		if (!copy_out(&chunk, &scan, mapping->inode) ||
		    !swap_in_file(&chunk, extent->parked + extent->length)) {
			drop_pages(extent, extent->length, length);
			break;
		}
		extent->length += mapping_length(&chunk);
	}
	if (locked)
		sys_call(mlock, mapping->start, length);
	if (!extent->length) {
		extent_free(extent);
		return NULL;
	}
	if (extent->length < length)
		sys_call(munmap, extent->parked + extent->length, length - extent->length);
	extent->parked_length = extent->length;
	moved.end = moved.start + extent->length;
	populate(&moved);
	return extent;
}

struct extent *move_alias(const struct mapping *mapping)
{
	u64 length = mapping_length(mapping);
	struct extent *extent = extent_alloc();

	if (!extent)
		return NULL;
	*extent = (struct extent){ mapping->start, length, reserve(length, 0), length,
				   .is_alias = true };
	if (!extent->parked || sys_call(mremap, mapping->start, 0L, length,
					MREMAP_MAYMOVE | MREMAP_FIXED, extent->parked) < 0) {
		extent_free(extent);
		return NULL;
	}
	sys_call(madvise, extent->parked, length, MADV_DONTFORK);
	return extent;
}

/* The program's mremap() may have made the pinned mapping longer than the parked one. */
static bool fit_parked(const struct mapping *mapping)
{
	struct extent *extent = extent_of(mapping);
	u64 length = offset_in_extent(mapping) + mapping_length(mapping), place;

	if (length <= extent->parked_length)
		return true;
	place = reserve(length, mapping->start - offset_in_extent(mapping));
	if (!place)
		return false;
	if (sys_call(mremap, extent->parked, extent->parked_length, length,
		     MREMAP_MAYMOVE | MREMAP_FIXED, place) < 0) {
		/* It is in several pieces, and plain memory must do. */
		if (!sys_mmap(u64_to_ptr(place), length, READ_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0)) {
			sys_call(munmap, place, length);
			return false;
		}
		sys_call(munmap, extent->parked, extent->parked_length);
	}
	extent->parked = place;
	extent->parked_length = length;
	mappings_begin(&books->maps, books->maps.text.fd);
	return true;
}

/* A call that fails may have unmapped its target already. */
static bool swap_in_parked(const struct mapping *chunk)
{
	u64 length = mapping_length(chunk);
	bool locked = is_locked(chunk);

	/* mlockall() may have locked it meanwhile. */
	sys_call(munlock, parked_address(chunk), length);
	if (!transplant(parked_address(chunk), chunk->start, length)) {
		if (sys_call(msync, chunk->start, length, MS_ASYNC))
			map_file(chunk, chunk->shared ? MAP_SHARED : MAP_PRIVATE);
		return false;
	}
	sys_call(mprotect, chunk->start, length, chunk->protection);
	if (locked)
		sys_call(mlock, chunk->start, length);
	return true;
}

static void make_readable(const struct mapping *mapping)
{
	if (!(mapping->protection & PROT_READ))
		sys_call(mprotect, mapping->start, mapping_length(mapping), PROT_READ);
}

static bool copy_in(const struct mapping *mapping, struct run run)
{
	u64 skip = run.start - mapping->start, to = parked_address(mapping) + skip;
	long length = run.end - run.start;

	sys_call(madvise, to, length, MADV_POPULATE_WRITE);
	if (mapping->shared)
		return sys_call(pread64, books->file, to, length, mapping->offset + skip) == length;
	copy_pages(to, run.start, length);
	return true;
}

/* Ends a chunk whose data has been copied. */
static bool finish_chunk(struct mapping *rest, u64 end, bool drop)
{
	struct mapping chunk = *rest;
	u64 start = offset_in_extent(rest);

	chunk.end = end;
	if (!hold_is_intact() || !swap_in_parked(&chunk))
		return false;
	if (drop)
		drop_pages(extent_of(&chunk), start, start + mapping_length(&chunk));
	mapping_clip(rest, end, rest->end);
	return true;
}

static bool move_piece_back(const struct mapping *mapping, bool drop)
{
	struct run data = { .end = mapping->start }, run;
	struct mapping rest = *mapping;
	bool good = true;
	u64 copied = 0;

	if (!mapping->shared)
		make_readable(mapping);
	while (good && next_data(mapping, &data)) {
		for (run.start = data.start; good && run.start < data.end; run.start = run.end) {
			run.end = min(data.end, run.start + CHUNK_BYTES - copied);
			good = copy_in(mapping, run);
			copied = (copied + run.end - run.start) % CHUNK_BYTES;
			if (good && !copied)
				good = finish_chunk(&rest, run.end, drop);
		}
	}
	if (rest.start == rest.end || (good && finish_chunk(&rest, rest.end, drop)))
		return true;
	sys_call(madvise, parked_address(&rest), mapping_length(&rest), MADV_DONTNEED);
	return false;
}

/*
 * The program's advice may have split the parked mapping, and mremap() takes one piece at a time.
 * In a child, the pieces that had MADV_DONTFORK are missing, and so must their pages be.
 */
static bool next_piece(const struct mapping *mapping, struct mapping *piece)
{
	u64 shift = parked_address(mapping) - mapping->start, start = piece->end;
	struct mapping parked;

	if (start == mapping->end)
		return false;
	*piece = *mapping;
	if (!mappings_next_within(&books->maps, start + shift, mapping->end + shift, &parked)) {
		parked.start = books->maps.text.err ? start + shift : mapping->end + shift;
		parked.end = mapping->end + shift;
	}
	if (parked.start > start + shift && books->is_childs)
		sys_call(munmap, start, parked.start - shift - start);
	return mapping_clip(piece, books->is_childs ? parked.start - shift : start,
			    parked.end - shift);
}

bool move_back(const struct mapping *mapping, bool drop)
{
	bool good = fit_parked(mapping);

	for (struct mapping piece = { .end = mapping->start }; good && next_piece(mapping, &piece);)
		good = move_piece_back(&piece, drop);
	return good;
}

bool move_back_empty(const struct mapping *mapping)
{
	bool good = fit_parked(mapping);

	for (struct mapping piece = { .end = mapping->start }; good && next_piece(mapping, &piece);)
		good = swap_in_parked(&piece);
	return good;
}

/* Through a mapping, since the program may have lowered RLIMIT_FSIZE since it registered. */
void write_back(const struct mapping *mapping, int pagemap)
{
	struct page_scan scan = { .fd = pagemap, .end = mapping->end };
	u64 length = mapping_length(mapping);
	char *file = NULL;

	for (struct run run = { .end = mapping->start }; next_touched(&scan, &run);) {
		u64 skip = run.start - mapping->start;

		make_readable(mapping);
		file = file  ?:
			       sys_mmap(mapping_place_aside(length, 0), length, READ_WRITE,
					MAP_SHARED | MAP_NORESERVE, books->file, mapping->offset);
		if (file)
			copy_pages((uintptr_t)file + skip, run.start, run.end - run.start);
		else
			sys_call(pwrite64, books->file, run.start, run.end - run.start,
				 mapping->offset + skip);
	}
	if (file)
		sys_call(munmap, file, length);
}
