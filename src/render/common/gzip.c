#include "render/common/gzip.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

/* A multiple of 3, so that only the last piece of base64 is padded. */
enum { PIECE_BYTES = 3 << 14, GZIP_WINDOW_BITS = MAX_WBITS + 16, MEMORY_LEVEL = 8 };

void gmt_gzip_open(struct gmt_out *spool)
{
	gmt_out_init(spool, memfd_create("gpumemtrace", MFD_CLOEXEC));
	if (spool->fd < 0)
		spool->error = errno;
}

static void write_base64(struct gmt_out *out, const unsigned char *bytes, size_t length)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	for (size_t at = 0; at < length; at += 3) {
		size_t count = gmt_min(length - at, 3);
		uint32_t word = 0;
		char spelt[] = "====";
		for (size_t i = 0; i < count; i++)
			word |= (uint32_t)bytes[at + i] << (16 - 8 * i);
		for (size_t i = 0; i <= count; i++)
			spelt[i] = digits[word >> (18 - 6 * i) & 63];
		gmt_out_bytes(out, spelt, 4);
	}
}

struct squeezer {
	z_stream stream;
	unsigned char input[PIECE_BYTES];
	unsigned char output[PIECE_BYTES];
};

/* Returns 0 or an errno. */
static int squeeze(int fd, struct squeezer *squeezer, struct gmt_out *out,
		   enum gmt_gzip_spelling spelling)
{
	z_stream *stream = &squeezer->stream;
	unsigned char *input = squeezer->input;
	unsigned char *output = squeezer->output;
	off_t offset = 0;
	stream->next_out = output;
	stream->avail_out = PIECE_BYTES;
	for (int status = Z_OK; status != Z_STREAM_END;) {
		if (!stream->avail_in) {
			ssize_t length = pread(fd, input, PIECE_BYTES, offset);
			if (length < 0)
				return errno;
			offset += length;
			stream->next_in = input;
			stream->avail_in = (uInt)length;
		}
		status = deflate(stream, stream->avail_in ? Z_NO_FLUSH : Z_FINISH);
		if (status < 0)
			return EIO;
		if (stream->avail_out && status != Z_STREAM_END)
			continue;
		if (spelling == GMT_GZIP_BASE64)
			write_base64(out, output, PIECE_BYTES - stream->avail_out);
		else
			gmt_out_bytes(out, (char *)output, PIECE_BYTES - stream->avail_out);
		stream->next_out = output;
		stream->avail_out = PIECE_BYTES;
	}
	return 0;
}

void gmt_gzip_close(struct gmt_out *spool, struct gmt_out *out, enum gmt_gzip_spelling spelling)
{
	struct squeezer squeezer = { 0 };
	int error = gmt_out_flush(spool);
	if (!error && deflateInit2(&squeezer.stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
				   GZIP_WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		error = ENOMEM;
	if (!error) {
		error = squeeze(spool->fd, &squeezer, out, spelling);
		deflateEnd(&squeezer.stream);
	}
	if (spool->fd >= 0)
		close(spool->fd);
	if (!out->error)
		out->error = error;
}
