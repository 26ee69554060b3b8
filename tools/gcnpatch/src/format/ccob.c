/*
 * A compressed offload bundle:
 *
 *	MAGIC, version (16 bits), method (16), total size, unpacked size, hash (64), STREAM
 *
 * The sizes have 32 bits up to version 2, then 64. Version 1 has no total size. The hash is the
 * start of the unpacked bytes' MD5.
 */
#include <inttypes.h>
#include <md5.h>
#include <zlib.h>
#include <zstd.h>

#include "format/bundle.h"

#define MAX_UNPACKED_GIB 16
#define HASH_SIZE 8
/* Well above Clang's default, so that a patched bundle usually fits where the old one was. */
#define ZSTD_LEVEL 12

enum method {
	METHOD_ZLIB,
	METHOD_ZSTD,
};

struct header {
	unsigned int version, method;
	size_t width;	    /* of a size field */
	size_t unpacked_at; /* the total size, if any, lies before it */
	size_t size;
	uint64_t unpacked;
};

static int read_header(struct span bytes, struct header *header)
{
	if (bytes.size < 8)
		return fail(EINVAL, "truncated: the compressed bundle ends in its header");
	header->version = get_le(bytes.data + 4, 2);
	header->method = get_le(bytes.data + 6, 2);
	if (header->version < 1 || header->version > 3 || header->method > METHOD_ZSTD)
		return fail(
			ENOTSUP,
			"compressed bundle of version %u and method %u: only versions 1 to 3, with zlib or zstd, are known",
			header->version, header->method);
	header->width = header->version == 3 ? 8 : 4;
	header->unpacked_at = 8 + (header->version == 1 ? 0 : header->width);
	header->size = header->unpacked_at + header->width + HASH_SIZE;
	if (bytes.size < header->size)
		return fail(EINVAL, "truncated: the compressed bundle ends in its header");
	header->unpacked = get_le(bytes.data + header->unpacked_at, header->width);
	return 0;
}

/* Takes from the stream's size what the decoder leaves unread. */
static int unpack(const struct header *header, struct span *stream, uint8_t **unpacked)
{
	size_t size = header->unpacked;

	*unpacked = malloc(MAX(size, 1));
	if (!*unpacked)
		return fail(ENOMEM, "no memory to unpack %zu bytes", size);
	if (header->method == METHOD_ZLIB) {
		uLong produced = size, consumed = stream->size;
		int status = uncompress2(*unpacked, &produced, stream->data, &consumed);

		if (status != Z_OK)
			return fail(EINVAL, "truncated or damaged zlib stream: %s", zError(status));
		stream->size = consumed;
		size = produced;
	} else {
		size = ZSTD_findFrameCompressedSize(stream->data, stream->size);
		if (!ZSTD_isError(size)) {
			stream->size = size;
			size = ZSTD_decompress(*unpacked, header->unpacked, stream->data, size);
		}
		if (ZSTD_isError(size))
			return fail(EINVAL, "truncated or damaged zstd stream: %s",
				    ZSTD_getErrorName(size));
	}
	if (size != header->unpacked)
		return fail(EINVAL, "the bundle unpacks to %zu bytes, but its header says %" PRIu64,
			    size, header->unpacked);
	return 0;
}

int ccob_size(struct span bytes, size_t *size)
{
	uint8_t *unpacked;
	struct header header;
	struct span stream;
	int err = read_header(bytes, &header);

	if (err)
		return err;
	if (header.version > 1) {
		*size = get_le(bytes.data + 8, header.width);
		if (*size < header.size || *size > bytes.size)
			return fail(EINVAL,
				    "truncated: the compressed bundle has %zu of its %zu bytes",
				    bytes.size, *size);
		return 0;
	}
	/* Only the decoder can tell where a stream of version 1 ends. */
	stream = span_from(bytes, header.size);
	err = unpack(&header, &stream, &unpacked);
	free(unpacked);
	*size = header.size + stream.size;
	return err;
}

static int ccob_read(struct layer *layer)
{
	const uint64_t limit = (uint64_t)MAX_UNPACKED_GIB << 30;
	struct header header;
	struct span stream;
	uint8_t *unpacked;
	int err = read_header(layer->bytes, &header);

	if (err)
		return err;
	if (header.unpacked > limit - layer->file->unpacked)
		return fail(EFBIG, "the file unpacks to more than the limit of %d GiB",
			    MAX_UNPACKED_GIB);
	layer->file->unpacked += header.unpacked;
	stream = span_from(layer->bytes, header.size);
	err = unpack(&header, &stream, &unpacked);
	layer->contents = span_at(file_own(layer->file, unpacked), header.unpacked);
	if (err)
		return err;
	layer_describe(layer, "compressed bundle v%u, %s; offsets inside count unpacked bytes",
		       header.version, header.method == METHOD_ZLIB ? "zlib" : "zstd");
	return layer_read_child(layer, &bundle_format, 0, header.unpacked);
}

/* On entry, size is the room at out. */
static int pack(enum method method, struct span contents, uint8_t *out, size_t *size)
{
	ZSTD_CCtx *context;

	if (method == METHOD_ZLIB) {
		uLong packed = *size;
		int status =
			compress2(out, &packed, contents.data, contents.size, Z_BEST_COMPRESSION);

		*size = packed;
		return status == Z_OK ? 0 : fail(ENOMEM, "cannot compress: %s", zError(status));
	}
	context = ZSTD_createCCtx();
	if (!context)
		return fail(ENOMEM, "no memory to compress");
	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, ZSTD_LEVEL);
	/* The entries are the same program for several chips, far apart. */
	ZSTD_CCtx_setParameter(context, ZSTD_c_enableLongDistanceMatching, 1);
	*size = ZSTD_compress2(context, out, *size, contents.data, contents.size);
	ZSTD_freeCCtx(context);
	return ZSTD_isError(*size) ? fail(ENOMEM, "cannot compress: %s", ZSTD_getErrorName(*size)) :
				     0;
}

static int ccob_replace_child(const struct edit *edit, const struct layer *child,
			      struct span contents, struct gcnpatch_buffer *bytes)
{
	size_t size = MAX(ZSTD_compressBound(contents.size), compressBound(contents.size));
	uint8_t digest[MD5_DIGEST_LENGTH];
	struct header header;
	MD5_CTX md5;
	int err = read_header(child->parent->bytes, &header);

	(void)edit;
	if (err)
		return err;
	if (header.width == 4 && contents.size > UINT32_MAX)
		return fail(EOVERFLOW, "a compressed bundle of version %u holds at most 4 GiB",
			    header.version);
	buffer_resize(bytes, bytes->size, header.size + size - bytes->size);
	err = pack(header.method, contents, bytes->data + header.size, &size);
	if (err)
		return err;
	bytes->size = header.size + size;

	if (header.version > 1)
		put_le(bytes->data + 8, header.width, bytes->size);
	put_le(bytes->data + header.unpacked_at, header.width, contents.size);
	MD5Init(&md5);
	MD5Update(&md5, contents.data, contents.size);
	MD5Final(digest, &md5);
	memcpy(bytes->data + header.size - HASH_SIZE, digest, HASH_SIZE);
	return 0;
}

const struct format ccob_format = {
	.read = ccob_read,
	.replace_child = ccob_replace_child,
	.packed = true,
};
