/* UD: unicast, multicast, and MADs for QP1. */
#pragma once

#include "transport/request.h"

/* The responder's part, for a datagram that has reached req->to. */
struct verdict datagram_respond(struct request *req);

/* Sends to a multicast LID. Nobody need be listening. */
struct verdict datagram_multicast(struct request *req);
