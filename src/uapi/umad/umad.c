/* umadN: each write() sends one message, and each read() yields one that has come or timed out. */
#include "uapi/umad/umad.h"

#include "hca/hotplug.h"

#include <stdlib.h>

static int umad_open(struct file *file, struct call *call, unsigned int index)
{
	struct umad_file *umad;

	if (port_node(umad_port(file->host, index))->removed)
		return -ENOENT;
	umad = calloc(1, sizeof(*umad));
	if (!umad)
		return -ENOMEM;
	umad->file = file;
	umad->port = umad_port(file->host, index);
	list_init(&umad->sends);
	umad_queue_init(umad);
	file->private = umad;
	return 0;
}

static void umad_release(struct file *file)
{
	struct umad_file *umad = file->private;

	for (unsigned int i = 0; i < UMAD_MAX_AGENTS; i++)
		if (umad->agents[i])
			umad_agent_free(umad->agents[i]);
	umad_queue_destroy(umad);
	free(umad);
}

static const struct file_ops umad_ops = {
	.kind = FILE_UMAD,
	.read = umad_read,
	.write = umad_write,
	.ioctl = umad_ioctl,
	.release = umad_release,
};

struct port *umad_file_port(const struct file *file)
{
	return file->ops == &umad_ops ? ((struct umad_file *)file->private)->port : NULL;
}

static void disconnect_files(const struct node *adapter)
{
	list_for_each(struct file, file, &open_files, link) {
		const struct port *port = umad_file_port(file) ?: issm_file_port(file);

		if (port && port_node(port) == adapter)
			file_disconnect(file);
	}
}
ON_UNPLUG(disconnect_files);

static const struct device_type umad_type = {
	.name = "umad",
	.first_minor = UMAD_FIRST_MINOR,
	.count = umad_count,
	.open = umad_open,
	.ops = &umad_ops,
};
DEVICE_TYPE(umad_type);
