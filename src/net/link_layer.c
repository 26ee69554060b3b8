#include "net/link_layer.h"

DECLARE_TABLE(link_layers);

const struct link_layer *link_layer_of(const struct port *port)
{
	for_each_registered(struct link_layer, layer, link_layers)
		if (layer->type == port->link_layer)
			return layer;
	__builtin_trap();
}
