#include "ipc/report_ring.h"

#define FIRST_ENTRIES 32
#define MOST_ENTRIES 4096
#define FRAGMENT_BYTES (64 << 10)

/* A report takes as many of these as it needs. */
struct piece {
	u8 data[120];
	u8 type;
	u8 size;
	u8 is_first, is_last;
	u8 reserved[3];
	u8 op_own;
};
_Static_assert(sizeof(struct piece) == 128, "a piece is one entry");

int report_ring_post(struct report_ring *ring, enum report_type type, const void *report,
		     size_t size)
{
	const size_t room = sizeof((struct piece){}.data);
	struct cq_device *device = &ring->device;

	/* One entry stays free for the resize marker. */
	cq_note_consumer(device, load_acquire(&ring->consumed));
	if (cq_pending(device) + div_round_up(size, room) >= device->buffer.nent)
		return -ENOSPC;

	for (size_t done = 0; done < size; done += room) {
		struct piece piece = {
			.type = type,
			.size = min(size - done, room),
			.is_first = !done,
			.is_last = size - done <= room,
		};

		memcpy(piece.data, (const u8 *)report + done, piece.size);
		cq_publish(device, cq_prepare(device), &piece, sizeof(piece));
	}
	return 0;
}

static int alloc_buffer(struct cq_buffer *buffer, u32 entries)
{
	return cq_buffer_alloc(buffer, entries, sizeof(struct piece), FRAGMENT_BYTES);
}

int report_reader_init(struct report_reader *reader, struct report_ring *ring)
{
	int err;

	*reader = (struct report_reader){ .ring = ring };
	err = alloc_buffer(&reader->driver.buffer, FIRST_ENTRIES);
	*ring = (struct report_ring){ .device.buffer = reader->driver.buffer };
	return err;
}

void report_reader_destroy(struct report_reader *reader)
{
	cq_buffer_free(&reader->driver.buffer);
}

static void take_piece(struct report_reader *reader, struct piece piece)
{
	if (piece.is_first)
		reader->size = 0;
	if (piece.size > sizeof(piece.data) || piece.size > sizeof(reader->partial) - reader->size)
		return;
	memcpy(reader->partial + reader->size, piece.data, piece.size);
	reader->size += piece.size;
	if (piece.is_last)
		report_dispatch(piece.type, reader->partial, reader->size);
}

void report_reader_drain(struct report_reader *reader)
{
	const struct piece *piece;

	while ((piece = cq_poll(&reader->driver)))
		take_piece(reader, *piece);
	/* Release: the process overwrites entries only after we have read them. */
	store_release(&reader->ring->consumed, reader->driver.ci);
}

void report_reader_grow(struct report_reader *reader)
{
	struct cq_buffer old = reader->driver.buffer, larger;

	if (old.nent == MOST_ENTRIES || alloc_buffer(&larger, 2 * old.nent))
		return;
	if (cq_resize(&reader->ring->device, &larger, reader->driver.ci) ||
	    cq_follow_resize(&reader->driver, &larger))
		cq_buffer_free(&larger);
	else
		cq_buffer_free(&old);
}
