#include "protobuf.h"
#include "output.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_LENGTH = 2
};

void message_start(struct message *message)
{
	message->out = need(open_memstream(&message->data, &message->size));
}

void message_finish(struct message *message)
{
	bool failed = ferror(message->out);

	need(fclose(message->out) || failed ? NULL : message->data);
}

static void put_varint(struct message *message, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		fputc(0x80 | (value & 0x7f), message->out);
	fputc(value, message->out);
}

void message_put_number(struct message *message, unsigned int field, uint64_t value)
{
	put_varint(message, field << 3 | WIRE_VARINT);
	put_varint(message, value);
}

void message_put_bytes(struct message *message, unsigned int field, const void *data, size_t size)
{
	put_varint(message, field << 3 | WIRE_LENGTH);
	put_varint(message, size);
	fwrite(data, 1, size, message->out);
}

void message_put_message(struct message *message, unsigned int field, struct message *inner)
{
	message_finish(inner);
	message_put_bytes(message, field, inner->data, inner->size);
	free(inner->data);
}
