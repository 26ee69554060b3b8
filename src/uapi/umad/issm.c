/* issmN: a port announces a subnet manager for exactly as long as someone has this open. */
#include "net/change.h"
#include "uapi/umad/umad.h"

#include <infiniband/verbs.h>

static int issm_open(struct file *file, struct call *call, unsigned int index)
{
	struct port *port = umad_port(file->host, index);

	if (port_node(port)->removed)
		return -ENOENT;
	if (port->cap_mask & IBV_PORT_SM)
		return -EAGAIN;
	file->private = port;
	port->cap_mask |= IBV_PORT_SM;
	port_changed(port, PORT_CHANGED_CAP_MASK);
	return 0;
}

static void issm_release(struct file *file)
{
	struct port *port = file->private;

	port->cap_mask &= ~IBV_PORT_SM;
	port_changed(port, PORT_CHANGED_CAP_MASK);
}

static const struct file_ops issm_ops = { .kind = FILE_OTHER, .release = issm_release };

struct port *issm_file_port(const struct file *file)
{
	return file->ops == &issm_ops ? file->private : NULL;
}

static const struct device_type issm_type = {
	.name = "issm",
	.first_minor = ISSM_FIRST_MINOR,
	.count = issm_count,
	.open = issm_open,
	.ops = &issm_ops,
};
DEVICE_TYPE(issm_type);
