/* The console's Attached and X. A client is an open umadN, and its number is that file's. */
#include "daemon/console.h"
#include "shm/pid.h"
#include "topology/ibsim.h"
#include "uapi/umad/umad.h"

#include <inttypes.h>

/* The issmN that the same process holds on the same port, or NULL. */
static struct file *issm_of(const struct file *client)
{
	list_for_each(struct file, file, &open_files, link)
		if (file->pid == client->pid && issm_file_port(file) == umad_file_port(client))
			return file;
	return NULL;
}

int console_attached(struct console_call *call)
{
	list_for_each(struct file, file, &open_files, link) {
		const struct port *port = umad_file_port(file);

		if (port)
			fprintf(call->out,
				"Client %u: pid %d connected at \"%s\" port 0x%" PRIx64
				", lid %u%s\n",
				file->id, pid_local(file->pid), ibsim_id(port_node(port)).text,
				port->guid, port->lid, issm_of(file) ? " SM" : "");
	}
	return 0;
}

int console_disconnect(struct console_call *call)
{
	struct file *client = file_find(call->command->numbers[0]), *issm;

	if (!client || !umad_file_port(client))
		return console_refuse(call, "there is no client %" PRIu64 "; Attached lists them",
				      call->command->numbers[0]);
	issm = issm_of(client);
	file_disconnect(client);
	if (issm)
		file_disconnect(issm);
	return 0;
}
