// SPDX-License-Identifier: GPL-2.0-only
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/parse.h"
#include "output/escape.h"
#include "serve/exposition.h"
#include "serve/http.h"

/* Never reached: an evicted connection counts only until the library's next run. */
#define LIBRARY_CONNECTION_LIMIT	(2 * MAX_CLIENTS)
#define IDLE_TIMEOUT_SECONDS		10

/* Splits @address in place. Sets @host or @port to NULL if it is omitted. */
static int split_address(const struct http_server *http, char *address, char **host, char **port)
{
	char *bracket = strchr(address, ']');
	char *colon = strrchr(bracket ?: address, ':');

	*host = address;
	*port = NULL;
	if (*address == '[' && bracket && (colon == bracket + 1 || !bracket[1])) {
		*host = address + 1;
		*bracket = '\0';
	} else if (colon != strchr(address, ':')) {
		return set_error(EINVAL, "an IPv6 address must be in brackets, such as [::1]:%s",
				 http->port);
	} else if (colon == address) {
		return set_error(EINVAL,
				 "use 127.0.0.1%.9s for this machine, or 0.0.0.0%.9s for all interfaces",
				 colon, colon);
	}

	if (colon) {
		*colon = '\0';
		*port = colon + 1;
	} else if (!(*host)[strspn(*host, "0123456789")]) {
		*port = *host;
		*host = NULL;
	}
	return 0;
}

int http_parse_address(const char *text, void *context)
{
	char address[NI_MAXHOST], trailing, *host, *port;
	struct http_server *http = context;
	uint32_t port_number;

	if (sscanf(text, "%256s %c", address, &trailing) != 1 || strchr(address, '/'))
		return set_error(EINVAL,
				 "'%.60s' is not an address such as 127.0.0.1:9724 or [::]:9724",
				 text);
	if (split_address(http, address, &host, &port))
		return -1;
	if (port) {
		if (parse_number(port, 1, UINT16_MAX, &port_number))
			return -1;
		snprintf(http->port, sizeof(http->port), "%u", (uint16_t)port_number);
	}
	if (host)
		snprintf(http->host, sizeof(http->host), "%s", host);
	return 0;
}

/* libmicrohttpd can do this too, but would not report the cause of a failure. */
static int open_listening_socket(const struct http_server *http)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *address;
	int fd, error;

	error = getaddrinfo(http->host, http->port, &hints, &address);
	if (error)
		return set_error(EADDRNOTAVAIL, "cannot listen on %s: %s", http->host,
				 gai_strerror(error));
	fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, address->ai_addr, address->ai_addrlen) || listen(fd, SOMAXCONN)) {
		store_error(errno, "cannot listen on %s, port %s: %m", http->host, http->port);
		if (fd >= 0)
			close(fd);
		fd = -1;
	}
	freeaddrinfo(address);
	return fd;
}

static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned int status,
				     char *text)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_COPY);
	enum MHD_Result result;

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, EXPOSITION_TYPE);
	MHD_add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
	MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result handle_request(void *context, struct MHD_Connection *connection,
				      const char *url, const char *method, const char *version,
				      const char *upload, size_t *upload_size, void **request)
{
	const struct http_server *http = context;
	enum MHD_Result result;
	char *page;

	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return send_response(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
				     "Only GET and HEAD.\n");
	if (strcmp(url, "/metrics") != 0)
		return send_response(connection, MHD_HTTP_NOT_FOUND,
				     "memhop's metrics are at /metrics.\n");

	page = http->format_page();
	if (!page) {
		print_diagnostic("%s", get_error_message());
		return send_response(connection, MHD_HTTP_INTERNAL_SERVER_ERROR, "See the log.\n");
	}
	result = send_response(connection, MHD_HTTP_OK, page);
	free(page);
	return result;
}

static void track_connection(void *context, struct MHD_Connection *connection, void **unused,
			     enum MHD_ConnectionNotificationCode event)
{
	int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	struct http_server *http = context;
	const union MHD_ConnectionInfo *peer;

	if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
		clients_remove(&http->clients, fd);
		return;
	}
	peer = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
	clients_add(&http->clients, fd, peer->client_addr);
}

int http_open(struct http_server *http)
{
	int fd = open_listening_socket(http);

	if (fd < 0)
		return -1;
	clients_init(&http->clients);
	http->daemon = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, handle_request, http,
					MHD_OPTION_LISTEN_SOCKET, fd,
					MHD_OPTION_CONNECTION_LIMIT, LIBRARY_CONNECTION_LIMIT,
					MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_SECONDS,
					MHD_OPTION_NOTIFY_CONNECTION, track_connection, http,
					MHD_OPTION_END);
	return http->daemon ? 0 : set_error(errno, "cannot start the HTTP server: %m");
}

int http_get_fd(const struct http_server *http)
{
	return MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

uint64_t http_run(struct http_server *http)
{
	MHD_UNSIGNED_LONG_LONG timeout_ms;

	MHD_run(http->daemon);
	if (MHD_get_timeout(http->daemon, &timeout_ms) != MHD_YES)
		return UINT64_MAX;
	return now_ns() + timeout_ms * NS_PER_MS;
}

void http_close(struct http_server *http)
{
	if (http->daemon)
		MHD_stop_daemon(http->daemon);
}
