/* Copies a hook's payload to the daemon and prints the reply; see wire.py. It always exits 0.
 * `thyma install` compiles it with FOLDER, PYTHON and the times in milliseconds defined. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

extern char **environ;

typedef struct {
    char *bytes;
    size_t used, size;
} Buffer;

static void reserve(Buffer *buffer, size_t more) {
    if (buffer->used + more <= buffer->size) return;
    buffer->size = 2 * (buffer->used + more);
    if (!(buffer->bytes = realloc(buffer->bytes, buffer->size))) _exit(0);
}

static void add_field(Buffer *buffer, const char *field) {
    size_t length = strlen(field) + 1;
    reserve(buffer, length);
    memcpy(buffer->bytes + buffer->used, field, length);
    buffer->used += length;
}

static int is_readable(int descriptor, int milliseconds) {
    return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, milliseconds) > 0;
}

/* Returns false if the input fails, or stalls for that long before it ends. */
static int read_all(int descriptor, Buffer *buffer, int milliseconds) {
    while (is_readable(descriptor, milliseconds)) {
        reserve(buffer, 1 << 14);
        ssize_t got = read(descriptor, buffer->bytes + buffer->used, buffer->size - buffer->used);
        if (got <= 0) return got == 0;
        buffer->used += (size_t)got;
    }
    return 0;
}

static int write_all(int descriptor, Buffer buffer) {
    for (size_t done = 0; done < buffer.used;) {
        ssize_t written = write(descriptor, buffer.bytes + done, buffer.used - done);
        if (written <= 0) return 0;
        done += (size_t)written;
    }
    return 1;
}

/* The payload goes through a pipe, since it may hold secrets that must not reach the disk. */
static void run_python(int daemon, char **words, Buffer payload, const char *option) {
    int ends[2];
    close(daemon);
    if (pipe(ends)) _exit(0);
    if (fork() == 0) {
        close(ends[0]);
        write_all(ends[1], payload);
        _exit(0);
    }
    dup2(ends[0], STDIN_FILENO);
    close(ends[0]);
    close(ends[1]);
    execl(PYTHON, PYTHON, "-P", "-m", "thyma.hooks.entry", words[1], words[2], option, (char *)0);
    _exit(0);
}

int main(int count, char **words) {
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "socket"};
    struct timeval alive = {ALIVE_MS / 1000, ALIVE_MS % 1000 * 1000};
    struct stat folder;
    Buffer payload = {0}, head = {0}, reply = {0};
    char greeting;
    signal(SIGPIPE, SIG_IGN);
    if (count != 3 || !read_all(STDIN_FILENO, &payload, PAYLOAD_MS)) return 0;

    int daemon = socket(AF_UNIX, SOCK_STREAM, 0);
    /* This bounds both connecting and writing to a frozen daemon. */
    setsockopt(daemon, SOL_SOCKET, SO_SNDTIMEO, &alive, sizeof alive);
    /* Connect by a relative name, so that a long home path cannot exceed the address limit. */
    if (chdir(FOLDER) || stat(".", &folder) || folder.st_uid != geteuid() ||
        connect(daemon, (struct sockaddr *)&address, sizeof address))
        run_python(daemon, words, payload, errno == EAGAIN ? "--stalled" : NULL);
    if (!is_readable(daemon, ALIVE_MS)) run_python(daemon, words, payload, "--stalled");
    if (read(daemon, &greeting, 1) != 1) run_python(daemon, words, payload, NULL);

    const char *fields[] = {"thyma1", "3", "relay", words[1], words[2]};
    for (size_t at = 0; at < sizeof fields / sizeof *fields; at++) add_field(&head, fields[at]);
    for (char **entry = environ; *entry; entry++)
        if (**entry) add_field(&head, *entry);
    add_field(&head, "");
    if (!write_all(daemon, head) || !write_all(daemon, payload))
        run_python(daemon, words, payload, "--stalled");
    shutdown(daemon, SHUT_WR);

    int is_guard = !strcmp(words[2], "before-command");
    read_all(daemon, &reply, is_guard ? GUARD_MS : HOOK_MS);
    if (reply.used && reply.bytes[--reply.used] == '\0')
        write_all(STDOUT_FILENO, reply);
    else if (is_guard)
        run_python(daemon, words, payload, "--stalled");
    return 0;
}
